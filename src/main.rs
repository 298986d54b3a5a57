//! The `weft` command.
//!
//! - `command_line`: `java`'s options and weft's own.
//! - `host`: the processors and memory that the process may use.
//! - `jdk`: finds the JDK whose class library runs.
//!
//! This file wires them to the VM and its endpoints. `build.rs` makes the executable stand in for `libjvm.so`.

mod command_line;
mod host;
mod jdk;

use std::io::{self, Write};
use std::process::ExitCode;

use weft_http::{Server, Settings};
use weft_vm::{Options, StartError};

use command_line::{Action, Stream};
use host::Host;
use jdk::Jdk;

fn main() -> ExitCode {
    launch().unwrap_or_else(|error| {
        let _nowhere_to_report = print(Stream::Stderr, &format!("weft: {error}"));
        ExitCode::FAILURE
    })
}

fn launch() -> Result<ExitCode, StartError> {
    let command = command_line::parse(std::env::args_os().skip(1), |name| std::env::var_os(name), Host::survey())?;
    for note in &command.notes {
        print(Stream::Stderr, note)?;
    }
    let find_jdk = || Jdk::find(command.jdk.as_deref());
    match command.action {
        Action::Help(stream) => print(stream, command_line::HELP.trim_end())?,
        Action::Version(stream) => print_version(stream, &find_jdk()?)?,
        Action::FullVersion(stream) => print(stream, &version_line(stream, "full version", &find_jdk()?))?,
        Action::PrintJdk => print(Stream::Stdout, &find_jdk()?.home.to_string_lossy())?,
        Action::Run => {
            let jdk = find_jdk()?;
            if let Some(stream) = command.show_version {
                print_version(stream, &jdk)?;
            }
            weft_vm::prepare_process()?;
            if let Some(address) = &command.metrics {
                serve(address, &jdk)?;
            }
            return weft_vm::run(Options { jdk: jdk.home, ..command.options });
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn serve(address: &str, jdk: &Jdk) -> Result<(), StartError> {
    let server = Server::bind(address)?;
    let address = server.address();
    let token = std::env::var_os(weft_http::TOKEN_VARIABLE).map(|token| token.into_encoded_bytes());
    server.spawn(Settings { probes: weft_vm::probes(), token, java_version: jdk.version.clone() })?;
    Ok(print(Stream::Stderr, &format!("weft: metrics at http://{address}/"))?)
}

fn print_version(stream: Stream, jdk: &Jdk) -> io::Result<()> {
    let (java, weft) = (version_line(stream, "version", jdk), env!("CARGO_PKG_VERSION"));
    print(stream, &format!("{java}\nweft {weft}, a 64-Bit VM on the class library in {}", jdk.home.display()))
}

/// It has the form of `java`'s, since start scripts read the Java version from it.
fn version_line(stream: Stream, label: &str, jdk: &Jdk) -> String {
    match stream {
        Stream::Stdout => format!("openjdk {}", jdk.version),
        Stream::Stderr => format!("openjdk {label} \"{}\"", jdk.version),
    }
}

/// Unlike `println!`, this does not panic on a closed pipe.
fn print(stream: Stream, line: &str) -> io::Result<()> {
    match stream {
        Stream::Stdout => writeln!(io::stdout(), "{line}"),
        Stream::Stderr => writeln!(io::stderr(), "{line}"),
    }
}
