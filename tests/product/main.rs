//! Tests of the whole product: each one runs the `weft` command.
//!
//! - `programs`: the programs in `tests/programs` print what they print on HotSpot.
//! - `machine_code`: the barriers in compiled code.
//! - `launcher`: ways to start a program, and bad input.
//! - `archive`: the archive of ROM classes, and its faults.
//! - `process`: signals, child processes, standard streams, and running out of things.
//! - `server`: a server under load, and its endpoints.
//! - `diagnosis`: what the endpoints tell of known pins, waits and deadlocks.
//! - `specializations`: what the report tells of known calls and casts.
//! - `monitoring`: a real Prometheus, and a real browser.
//! - `support`: running commands and compiling Java. `watched`: a process with endpoints.
//!
//! `WEFT_UNDER_TEST` names another executable to test, such as a release build, and `WEFT_TEST_SECONDS` gives a slow
//! one more time. A filter may be several, with commas between.

mod archive;
mod diagnosis;
mod launcher;
mod machine_code;
mod monitoring;
mod process;
mod programs;
mod server;
mod specializations;
mod support;
mod watched;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let mut trials: Vec<Trial> = [
        launcher::trials(),
        archive::trials(),
        process::trials(),
        programs::trials(),
        machine_code::trials(),
        server::trials(),
        diagnosis::trials(),
        specializations::trials(),
        monitoring::trials(),
    ]
    .into_iter()
    .flatten()
    .collect();
    let mut arguments = Arguments::from_args();
    if let Some(names) = arguments.filter.take_if(|filter| filter.contains(',')) {
        trials.retain(|trial| names.split(',').any(|name| trial.name().contains(name)));
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}
