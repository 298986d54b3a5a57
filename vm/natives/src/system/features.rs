//! What the JDK may ask whether this VM has. It has continuations, and no class-data sharing, finalization, vector
//! instructions or counters that other processes can read.

use weft_runtime::{
    Context, Exception, Local, Ref, Result, Step, arguments, known_method, leaf, native, object, string, vm,
};

use super::nothing;
use crate::table::{Table, table};

pub const TABLE: Table = table! {
    "jdk/internal/misc/PreviewFeatures" {
        "isPreviewEnabled" => leaf!(|_: &mut Context| vm().options.preview),
    }
    "java/lang/ref/Finalizer" {
        "isFinalizationEnabled" => leaf!(no),
    }
    "jdk/internal/misc/CDS" {
        "getCDSConfigStatus" => leaf!(|_: &mut Context| 0_i32),
        "getRandomSeedForDumping" => leaf!(|_: &mut Context| 0_i64),
        "initializeFromArchive" => leaf!(nothing),
        "needsClassInitBarrier0" => leaf!(no),
    }
    // The Vector API then prefers its narrowest shape, by which libraries know to use their scalar code.
    "jdk/internal/vm/vector/VectorSupport" {
        "registerNatives" => leaf!(|_: &mut Context| 0_i32),
        "getMaxLaneCount" => leaf!(|_: &mut Context| -1_i32),
        "getCPUFeatures" => native!(|cx: &mut Context| string::from_rust(cx, "")),
    }
    "jdk/internal/perf/Perf" {
        "registerNatives" => leaf!(nothing),
        "createLong" => native!(new_counter),
        "createByteArray" => native!(new_text_counter),
        "attach0" => native!(attach),
        "detach" => leaf!(nothing),
    }
};

fn no(_: &mut Context) -> bool {
    false
}

fn new_counter(cx: &mut Context, _this: Ref, _name: Ref, _variability: i32, _units: i32, value: i64) -> Result<Step> {
    new_buffer(cx, &value.to_ne_bytes())
}

fn new_text_counter(
    cx: &mut Context,
    _this: Ref,
    _name: Ref,
    _variability: i32,
    _units: i32,
    text: Ref,
    capacity: i32,
) -> Result<Step> {
    if text.is_null() {
        return Err(cx.throw_bare(Exception::NullPointer));
    }
    let mut bytes = object::bytes(&text).to_vec();
    bytes.resize(capacity.max(0) as usize, 0);
    new_buffer(cx, &bytes)
}

fn new_buffer(cx: &mut Context, bytes: &[u8]) -> Result<Step> {
    let wrap = known_method!("java/nio/ByteBuffer", "wrap", "([B)Ljava/nio/ByteBuffer;").get(cx)?;
    cx.initialize(wrap.class)?;
    let array = object::new_byte_array(cx, bytes)?;
    Ok(cx.call_step(wrap, arguments![array]))
}

fn attach(cx: &mut Context) -> Result<Local> {
    Err(cx.throw(Exception::Io, "weft cannot read a JVM's performance counters"))
}
