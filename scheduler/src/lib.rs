//! Carriers, stealing, parking, timers, socket readiness and pins.
