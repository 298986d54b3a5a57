//! The `weft` command.
//!
//! - `command_line`: `java`'s options and weft's own.
//! - `jdk`: finds the JDK whose class library runs.
//!
//! This file wires them to the VM and its endpoints. `build.rs` makes the executable stand in for `libjvm.so`.

mod command_line;
mod jdk;

use std::io::{self, Write};
use std::process::ExitCode;

use weft_http::Server;
use weft_vm::{Options, StartError};

use command_line::{Action, Stream};
use jdk::Jdk;

fn main() -> ExitCode {
    launch().unwrap_or_else(|error| {
        let _nowhere_to_report = print(Stream::Stderr, &format!("weft: {error}"));
        ExitCode::FAILURE
    })
}

fn launch() -> Result<ExitCode, StartError> {
    let command = command_line::parse(std::env::args_os().skip(1), |name| std::env::var_os(name))?;
    for note in &command.notes {
        print(Stream::Stderr, note)?;
    }
    let find_jdk = || Jdk::find(command.jdk.as_deref());
    match command.action {
        Action::Help(stream) => print(stream, command_line::HELP.trim_end())?,
        Action::Version(stream) => print_version(stream, &find_jdk()?)?,
        Action::PrintJdk => print(Stream::Stdout, &find_jdk()?.home.to_string_lossy())?,
        Action::Run => {
            let jdk = find_jdk()?;
            if let Some(stream) = command.show_version {
                print_version(stream, &jdk)?;
            }
            let server = command.metrics.as_deref().map(Server::bind).transpose()?;
            return run(Options { jdk: jdk.home, ..command.options }, server);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run(options: Options, server: Option<Server>) -> Result<ExitCode, StartError> {
    if let Some(server) = server {
        let address = server.address();
        server.spawn(weft_vm::snapshot)?;
        print(Stream::Stderr, &format!("weft: metrics at http://{address}/"))?;
    }
    weft_vm::run(options)
}

/// The first line has the form of `java`'s, since start scripts read the Java version from it.
fn print_version(stream: Stream, jdk: &Jdk) -> io::Result<()> {
    let java = match stream {
        Stream::Stdout => jdk.version.clone(),
        Stream::Stderr => format!("version \"{}\"", jdk.version),
    };
    let weft = env!("CARGO_PKG_VERSION");
    print(stream, &format!("openjdk {java}\nweft {weft}, a 64-Bit VM on the class library in {}", jdk.home.display()))
}

/// Unlike `println!`, this does not panic on a closed pipe.
fn print(stream: Stream, line: &str) -> io::Result<()> {
    match stream {
        Stream::Stdout => writeln!(io::stdout(), "{line}"),
        Stream::Stderr => writeln!(io::stderr(), "{line}"),
    }
}
