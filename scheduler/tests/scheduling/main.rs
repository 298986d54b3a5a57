//! The scheduler on real threads, clocks and sockets. A lost wake-up or a starved task shows as a test that times out.

mod fairness;
mod harness;
mod pins;
mod soak;
mod sockets;
mod waiting;
