//! Finds the program's `main` and calls it. The JDK's `LauncherHelper` does the checking, and reports bad input.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use weft_runtime::resolve::look_up_method;
use weft_runtime::{
    Class, Context, Exception, Local, Result, Value, arguments, known_class, known_field, known_method, object, symbol,
    vm,
};

const HELPER: &str = "sun/launcher/LauncherHelper";
const PRINT_TO_STDERR: bool = true;

pub fn call_main(cx: &mut Context) -> Result<()> {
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
