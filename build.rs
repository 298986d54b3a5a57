//! Links the executable so that it stands in for `libjvm.so`.
//!
//! The JDK's native libraries ask the dynamic loader for a library of that name, and for its functions under the
//! version `SUNWprivate_1.1`. The loader compares the name with those of the objects already loaded, the executable
//! included, before it searches the disk. So it never finds HotSpot.

use std::path::PathBuf;
use std::{env, fs};

const EXPORTS: [&str; 3] = ["JVM_*", "JNI_*", "jio_*"];

fn main() {
    let script = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("libjvm.map");
    fs::write(&script, format!("SUNWprivate_1.1 {{ global: {}; }};\n", EXPORTS.join("; ")))
        .expect("OUT_DIR is writable");

    let mut arguments = vec!["-soname=libjvm.so".to_owned(), format!("--version-script={}", script.display())];
    arguments.extend(EXPORTS.map(|pattern| format!("--export-dynamic-symbol={pattern}")));
    for argument in arguments {
        // Unlike -Wl, this does not split a path at its commas.
        println!("cargo::rustc-link-arg-bins=-Xlinker");
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
