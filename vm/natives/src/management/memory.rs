//! The heap and its pool. The generations share all the memory, so they are one pool.

use weft_runtime::heap::Statistics;
use weft_runtime::memory::arena;
use weft_runtime::metrics::jvm::HEAP_POOL;
use weft_runtime::{
    Context, Local, Ref, Result, arguments, known_class, known_method, leaf, native, object, string, vm,
};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "sun/management/MemoryImpl" {
        "getMemoryPools0" => native!(new_pools),
        "getMemoryManagers0" => native!(super::collections::new_collectors),
        "getMemoryUsage0" => native!(usage),
    }
    "sun/management/MemoryPoolImpl" {
        "getUsage0" => native!(|cx: &mut Context| heap_usage(cx, |heap| heap.used_bytes)),
        "getPeakUsage0" => native!(|cx: &mut Context| heap_usage(cx, |heap| heap.peak_bytes)),
        "getCollectionUsage0" => native!(|cx: &mut Context| heap_usage(cx, |heap| heap.surviving_bytes)),
        "resetPeakUsage0" => leaf!(|_: &mut Context| vm().heap.reset_peak()),
        "getMemoryManagers0" => native!(collectors),
    }
    "sun/management/MemoryManagerImpl" {
        "getMemoryPools0" => native!(pools),
    }
};

/// A size that is not defined, or a threshold that is not supported.
const UNDEFINED: i64 = -1;

fn new_pools(cx: &mut Context) -> Result<Local> {
    let constructor = known_method!("sun/management/MemoryPoolImpl", "<init>").get(cx)?;
    let name = string::from_rust(cx, HEAP_POOL)?;
    let pool = cx.construct(constructor, arguments![name, true, UNDEFINED, UNDEFINED])?;
    let component = known_class!("java/lang/management/MemoryPoolMXBean").load(cx)?;
    object::new_array_of(cx, component, &[pool])
}

fn pools(cx: &mut Context) -> Result<Local> {
    let cached = known_method!("sun/management/MemoryImpl", "getMemoryPools").get(cx)?;
    cx.call(cached, &[])
}

pub(super) fn collectors(cx: &mut Context) -> Result<Local> {
    let cached = known_method!("sun/management/MemoryImpl", "getMemoryManagers").get(cx)?;
    cx.call(cached, &[])
}

/// Outside the heap, it counts class metadata.
fn usage(cx: &mut Context, _: Ref, of_heap: bool) -> Result<Local> {
    if of_heap {
        return heap_usage(cx, |heap| heap.used_bytes);
    }
    let used = arena::used_bytes() as i64;
    new_usage(cx, [UNDEFINED, used, used, UNDEFINED])
}

pub(super) fn heap_usage(cx: &mut Context, used: impl Fn(&Statistics) -> usize) -> Result<Local> {
    let heap = vm().heap.statistics();
    let initial = vm().options.memory.initial_heap_bytes.map_or(UNDEFINED, |bytes| bytes as i64);
    let used = used(&heap).min(heap.max_bytes);
    new_usage(cx, [initial, used as i64, heap.committed_bytes.max(used) as i64, heap.max_bytes as i64])
}

fn new_usage(cx: &mut Context, [initial, used, committed, max]: [i64; 4]) -> Result<Local> {
    let constructor = known_method!("java/lang/management/MemoryUsage", "<init>", "(JJJJ)V").get(cx)?;
    cx.construct(constructor, arguments![initial, used, committed, max])
}
