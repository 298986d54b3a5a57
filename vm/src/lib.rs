//! The VM's face: boot, run, inspect, shut down.
