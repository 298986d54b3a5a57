//! Finds the program's `main` and calls it, or prints a report. The JDK's `LauncherHelper` does the checking and the
//! printing, so bad input is reported in `java`'s words.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use weft_runtime::options::Task;
use weft_runtime::resolve::look_up_method;
use weft_runtime::{
    Class, Context, Exception, Local, Result, Value, arguments, known_class, known_field, known_method, object, symbol,
    vm,
};

const HELPER: &str = "sun/launcher/LauncherHelper";
const PRINT_TO_STDERR: bool = true;

pub fn perform_task(cx: &mut Context) -> Result<()> {
    let options = &vm().options;
    if let Some(option) = &options.show_settings {
        show_settings(cx, option)?;
    }
    if options.management_agent {
        let start = known_method!("jdk/internal/agent/Agent", "startAgent", "()V").get(cx)?;
        cx.initialize(start.class)?;
        cx.call::<()>(start, &[])?;
    }
    match &options.task {
        Task::CallMain => call_main(cx),
        Task::LoadMain => load_main_class(cx).map(drop),
        Task::ListModules => {
            let list = known_method!(HELPER, "listModules").get(cx)?;
            cx.call(list, &[])
        }
        Task::DescribeModule(name) => {
            let name = platform_string(cx, name.as_ref())?;
            let describe = known_method!(HELPER, "describeModule").get(cx)?;
            cx.call(describe, arguments![name])
        }
        Task::Nothing => Ok(()),
    }
}

fn show_settings(cx: &mut Context, option: &str) -> Result<()> {
    let memory = vm().options.memory;
    let sizes = [memory.initial_heap_bytes, memory.max_heap_bytes, memory.max_stack_bytes];
    let [initial_heap, max_heap, stack] = sizes.map(|bytes| bytes.unwrap_or(0) as i64);
    let option = platform_string(cx, option.as_ref())?;
    let show = known_method!(HELPER, "showSettings").get(cx)?;
    cx.call(show, arguments![PRINT_TO_STDERR, option, initial_heap, max_heap, stack])
}

fn call_main(cx: &mut Context) -> Result<()> {
    let class = load_main_class(cx)?;
    let helper = known_class!(HELPER).get().mirror();
    let is_static = known_field!(bool, HELPER, "isStaticMain").get(helper);
    let takes_arguments = !known_field!(bool, HELPER, "noArgMain").get(helper);
    cx.initialize(class)?;

    let mut arguments: Vec<Value> = Vec::new();
    if !is_static {
        let constructor = class.declared_method(symbol!("<init>"), symbol!("()V"));
        let constructor = constructor.ok_or_else(|| cx.throw(Exception::NoSuchMethod, "<init>"))?;
        arguments.push(cx.construct(constructor, &[])?.into());
    }
    if takes_arguments {
        let strings = known_class!("java/lang/String").get();
        let array = object::new_array_with(cx, strings, &vm().options.arguments, |cx, text| platform_string(cx, text))?;
        arguments.push(array.into());
    }
    let descriptor = if takes_arguments { symbol!("([Ljava/lang/String;)V") } else { symbol!("()V") };
    let main = look_up_method(class, symbol!("main"), descriptor).filter(|main| main.is_static() == is_static);
    let main = main.ok_or_else(|| cx.throw(Exception::NoSuchMethod, "main"))?;
    if is_static { cx.call(main, &arguments) } else { cx.call_virtual(main, &arguments) }
}

/// If there is none that can be run, the helper says why and ends the process.
fn load_main_class(cx: &mut Context) -> Result<&'static Class> {
    let main = &vm().options.main;
    let name = platform_string(cx, main.name.as_ref())?;
    let load = known_method!(HELPER, "checkAndLoadMain").get(cx)?;
    cx.call(load, arguments![PRINT_TO_STDERR, main.mode as i32, name])
}

/// Decodes a word of the command line as the locale says.
fn platform_string(cx: &mut Context, word: &OsStr) -> Result<Local> {
    let decode = known_method!(HELPER, "makePlatformString").get(cx)?;
    let bytes = object::new_byte_array(cx, word.as_bytes())?;
    cx.call(decode, arguments![PRINT_TO_STDERR, bytes])
}
