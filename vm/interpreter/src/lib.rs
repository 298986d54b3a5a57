//! Runs and profiles bytecode.
