//! The VM's system properties and arguments. Those of the operating system come from the JDK's own library.

use std::env;

use weft_runtime::options::Execution;
use weft_runtime::{Context, Local, Result, known_class, native, object, string, vm};

use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "jdk/internal/util/SystemProps$Raw" {
        "vmProperties" => native!(properties),
    }
    "jdk/internal/misc/VM" {
        "getRuntimeArguments" => native!(|cx: &mut Context| new_strings(cx, &vm().options.vm_arguments)),
    }
};

/// Where `System.loadLibrary` looks after `LD_LIBRARY_PATH`. Debian's packages use the two `jni` folders.
fn library_path() -> String {
    let own =
        env::var("LD_LIBRARY_PATH").ok().filter(|path| !path.is_empty()).map(|path| path + ":").unwrap_or_default();
    let debian = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    format!("{own}/usr/java/packages/lib:{debian}/jni:{debian}:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib")
}

/// Keys and values in turn. A later value of a key overrides an earlier one.
fn properties(cx: &mut Context) -> Result<Local> {
    let options = &vm().options;
    let home = options.jdk.to_string_lossy();
    let (boot_libraries, libraries) = (format!("{home}/lib"), library_path());
    let mode = match options.execution {
        Execution::Mixed => "mixed mode",
        Execution::Interpreted => "interpreted mode",
        Execution::Compiled => "compiled mode",
    };
    let own = [
        ["java.home", &home],
        ["java.class.path", ""],
        ["java.library.path", &libraries],
        ["java.vm.info", mode],
        ["java.vm.name", "weft"],
        ["java.vm.vendor", "weft"],
        ["java.vm.version", env!("CARGO_PKG_VERSION")],
        ["java.vm.specification.name", "Java Virtual Machine Specification"],
        ["java.vm.specification.vendor", "Oracle Corporation"],
        ["java.vm.specification.version", "25"],
        ["jdk.debug", "release"],
        ["sun.boot.library.path", &boot_libraries],
    ];
    let compiler = vm().compiler.map(|_| ["sun.management.compiler", "weft on Cranelift"]);
    let given = options.properties.iter().map(|(key, value)| [key.as_str(), value.as_str()]);
    new_strings(cx, &own.into_iter().chain(compiler).chain(given).flatten().collect::<Vec<_>>())
}

fn new_strings(cx: &mut Context, texts: &[impl AsRef<str>]) -> Result<Local> {
    let class = known_class!("java/lang/String").get();
    object::new_array_with(cx, class, texts, |cx, text| string::from_rust(cx, text.as_ref()))
}
