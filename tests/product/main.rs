//! Tests of the whole product: each one runs the `weft` command.
//!
//! - `programs`: the programs in `tests/programs` print what they print on HotSpot.
//! - `launcher`: ways to start a program, and bad input.
//! - `process`: signals, child processes, standard streams, and running out of things.
//! - `server`: a server under load, and its endpoints.
//! - `diagnosis`: what the endpoints tell of known pins, waits and deadlocks.
//! - `monitoring`: a real Prometheus, and a real browser.
//! - `support`: running commands and compiling Java. `watched`: a process with endpoints.
//!
//! `WEFT_UNDER_TEST` names another executable to test, such as a release build.

mod diagnosis;
mod launcher;
mod monitoring;
mod process;
mod programs;
mod server;
mod support;
mod watched;

use std::process::ExitCode;

fn main() -> ExitCode {
    let trials = [
        launcher::trials(),
        process::trials(),
        programs::trials(),
        server::trials(),
        diagnosis::trials(),
        monitoring::trials(),
    ]
    .into_iter()
    .flatten()
    .collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}
