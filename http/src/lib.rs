//! The metrics and health endpoints.
