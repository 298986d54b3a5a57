//! The part of OpenJDK's `WhiteBox` by which a test decides which methods are compiled.
//!
//! The class must be on the boot class path, and `-XX:+WhiteBoxAPI` given. Levels and loop entries are ignored: there
//! is one compiler, and it is asked about whole methods.

use weft_runtime::{Context, Directive, Exception, Method, Ref, Result, Standing, native, vm};

use crate::reflect::members::method_of;
use crate::table::{Table, table};

/// A native that tests how its method stands with the compiler.
macro_rules! asking {
    ($answer:expr) => {
        native!(|cx: &mut Context, _: Ref, reflected: Ref| standing(cx, reflected).map($answer))
    };
}

/// A native that directs the compiler, and answers from how its method stood before.
macro_rules! directing {
    ($directive:ident, $answer:expr) => {
        native!(|cx: &mut Context, _: Ref, reflected: Ref| direct(cx, reflected, Directive::$directive).map($answer))
    };
}

pub(crate) const TABLES: &[Table] = &[table! {
    "jdk/test/whitebox/WhiteBox" {
        "registerNatives" => native!(check_enabled),
        optional "isMethodCompiled0" => asking!(|it| it == Standing::Compiled),
        optional "isMethodCompilable0" => asking!(|it| it != Standing::Refused),
        optional "isMethodQueuedForCompilation0" => asking!(|it| it == Standing::Queued),
        optional "getMethodCompilationLevel0" => asking!(|it| if it == Standing::Compiled { TOP_LEVEL } else { 0 }),
        optional "enqueueMethodForCompilation0" => directing!(Compile, |it| it != Standing::Refused),
        optional "makeMethodNotCompilable0" => directing!(Refuse, |_| ()),
        optional "deoptimizeMethod0" => directing!(Discard, |it| i32::from(it == Standing::Compiled)),
        optional "clearMethodState0" => directing!(Forget, |_| ()),
    }
}];

/// HotSpot's number for fully optimised code.
const TOP_LEVEL: i32 = 4;

fn check_enabled(cx: &mut Context) -> Result<()> {
    if vm().options.white_box {
        Ok(())
    } else {
        Err(cx.throw(Exception::UnsatisfiedLink, "WhiteBox needs -XX:+WhiteBoxAPI"))
    }
}

/// The method with bytecode that an `Executable` stands for. Of a replaced method, that is the JDK's original.
fn bytecode_of(cx: &mut Context, reflected: Ref) -> Result<Option<&'static Method>> {
    if reflected.is_null() {
        return Err(cx.throw_bare(Exception::NullPointer));
    }
    let method = method_of(reflected);
    Ok(Some(method).filter(|method| method.is_bytecode()).or(method.original()))
}

fn standing(cx: &mut Context, reflected: Ref) -> Result<Standing> {
    let compiled = vm().compiler.zip(bytecode_of(cx, reflected)?);
    Ok(compiled.map_or(Standing::Refused, |(compiler, method)| compiler.standing(method)))
}

fn direct(cx: &mut Context, reflected: Ref, directive: Directive) -> Result<Standing> {
    let before = standing(cx, reflected)?;
    if let Some((compiler, method)) = vm().compiler.zip(bytecode_of(cx, reflected)?) {
        method.class.link(cx)?;
        compiler.direct(method, directive);
    }
    Ok(before)
}
