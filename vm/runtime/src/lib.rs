//! Classes, linking, threads, monitors, frames and the stack walker.
