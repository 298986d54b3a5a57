//! HotSpot's options that weft does not implement. One that only tunes or logs is ignored, so that existing start
//! scripts work. One whose effect a program or its operator may rely on is refused.

/// Prefixes of refused options, and what weft lacks.
const REFUSED: &[(&[&str], &str)] = &[
    (&["-javaagent:"], "Java agents"),
    (&["-agentlib:", "-agentpath:", "-Xrun"], "JVMTI, which native agents and debuggers need"),
    (&["-XX:StartFlightRecording"], "Flight Recorder"),
    (&["-XX:OnError="], "command that runs on a crash"),
    (&["-XX:Flags="], "flag files; use an @file"),
    (&["-Xbootclasspath:", "-Xbootclasspath/p:"], "replaceable boot class path; use --patch-module"),
    (&["-splash:"], "splash screen"),
];

const IGNORED: &[&str] = &[
    "-client",
    "-noverify",
    "-server",
    "-verbose",
    "-verify",
    "-verifyremote",
    "-Xbatch",
    "-Xcheck:jni",
    "-Xdebug",
    "-Xdiag",
    "-Xnoclassgc",
    "-Xrs",
];

const IGNORED_PREFIXES: &[&str] = &[
    "--finalization=",
    "--illegal-access=",
    "-verbose:",
    "-Xlog",
    "-Xmaxf",
    "-Xminf",
    "-Xmn",
    "-Xshare:",
    "-Xverify",
    "-XX:",
];

/// What weft would need in order to honour `option`, if it must be refused.
pub fn missing_feature(option: &str) -> Option<&'static str> {
    let refusal = REFUSED.iter().find(|(prefixes, _)| prefixes.iter().any(|prefix| option.starts_with(prefix)));
    refusal.map(|&(_, feature)| feature)
}

pub fn is_ignored(option: &str) -> bool {
    IGNORED.contains(&option) || IGNORED_PREFIXES.iter().any(|prefix| option.starts_with(prefix))
}
