//! What the options ask for when memory runs out. The messages are HotSpot's, which log watchers know.

use std::io::{self, Write};
use std::process::{self, Command};
use std::sync::Once;

use crate::{Context, vm};

pub(crate) fn react(cx: &mut Context, message: &str) {
    static FIRST: Once = Once::new();
    let wishes = &vm().options.on_exhaustion;
    let error = format!("java.lang.OutOfMemoryError: {message}");
    if !wishes.commands.is_empty() {
        cx.stopped(|| FIRST.call_once(|| run_commands(&wishes.commands, &error)));
    }
    if wishes.aborts {
        say(&format!("Aborting due to {error}"));
        process::abort();
    }
    if wishes.exits {
        say(&format!("Terminating due to {error}"));
        process::exit(3);
    }
}

fn run_commands(commands: &[String], error: &str) {
    let commands = commands.join("\n");
    say(&format!("#\n# {error}\n# -XX:OnOutOfMemoryError=\"{commands}\""));
    let with_id = |part: &str| part.replace("%p", &process::id().to_string());
    for command in commands.split(';').map(str::trim_start).filter(|command| !command.is_empty()) {
        let command = command.split("%%").map(with_id).collect::<Vec<_>>().join("%");
        say(&format!("#   Executing /bin/sh -c \"{command}\"..."));
        if let Err(error) = Command::new("/bin/sh").args(["-c", &command]).status() {
            say(&format!("weft: cannot run /bin/sh: {error}"));
        }
    }
}

fn say(line: &str) {
    let _nowhere_to_report = writeln!(io::stdout(), "{line}");
}
