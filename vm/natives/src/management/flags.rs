//! The `-XX` options whose values programs ask for, to learn how large objects are or how much memory they have.

use weft_runtime::heap::OBJECT_ALIGNMENT;
use weft_runtime::{
    Context, Local, Ref, Result, arguments, known_class, known_field, known_method, leaf, native, string, vm,
};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "com/sun/management/internal/Flag" {
        "getFlag" => native!(flag),
        // Only those that can be changed are ever listed, and none can.
        "getInternalFlagCount" => leaf!(|_: &mut Context| 0),
        "getAllFlagNames" => native!(|cx: &mut Context| cx.new_array(known_class!("java/lang/String").get(), 0)),
        "getFlags" "([Ljava/lang/String;[Lcom/sun/management/internal/Flag;I)I" => leaf!(|_: &mut Context| 0),
    }
};

fn value_of(name: &str) -> Option<String> {
    let options = &vm().options;
    Some(match name {
        "CompactStrings" | "UseCompressedClassPointers" => true.to_string(),
        "UseCompactObjectHeaders" | "UseCompressedOops" => false.to_string(),
        "ObjectAlignmentInBytes" => OBJECT_ALIGNMENT.to_string(),
        "MaxHeapSize" => options.allowance.heap_bytes.to_string(),
        "InitialHeapSize" => options.memory.initial_heap_bytes.unwrap_or(0).to_string(),
        "MaxDirectMemorySize" => options.properties.get("sun.nio.MaxDirectMemorySize").map_or("0", |it| it).into(),
        "DisableExplicitGC" => options.memory.ignores_explicit_collections.to_string(),
        "ExitOnOutOfMemoryError" => options.on_exhaustion.exits.to_string(),
        "CrashOnOutOfMemoryError" => options.on_exhaustion.aborts.to_string(),
        "OnOutOfMemoryError" => options.on_exhaustion.commands.join("\n"),
        "UseContainerSupport" => options.allowance.heeds_control_groups.to_string(),
        _ => return None,
    })
}

/// Null for an option that weft does not have.
fn flag(cx: &mut Context, name: Local) -> Result<Local> {
    const ORIGIN: &str = "com/sun/management/VMOption$Origin";
    let Some(value) = value_of(&string::to_rust(name)) else { return Ok(Local::NULL) };
    let (value, origins) = (string::from_rust(cx, &value)?, known_class!(ORIGIN).load(cx)?);
    cx.initialize(origins)?;
    let origin = cx.local(known_field!(Ref, ORIGIN, "OTHER").get(origins.mirror()));
    let (is_writable, is_external) = (false, true);
    let constructor = known_method!("com/sun/management/internal/Flag", "<init>").get(cx)?;
    cx.construct(constructor, arguments![name, value, is_writable, is_external, origin])
}
