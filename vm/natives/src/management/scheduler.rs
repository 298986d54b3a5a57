//! `VirtualThreadSchedulerMXBean`, which would otherwise tell of a `ForkJoinPool` that runs nothing.

use std::num::NonZeroUsize;

use weft_runtime::metrics::CarrierCounts;
use weft_runtime::thread::scheduler;
use weft_runtime::{Context, Exception, Ref, Result, leaf, native};

use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "com/sun/management/internal/VirtualThreadSchedulerImpls$VirtualThreadSchedulerImpl" {
        "getParallelism" => leaf!(|_: &mut Context| scheduler().parallelism() as i32),
        "setParallelism" => native!(set_parallelism),
        "getPoolSize" => leaf!(pool_size),
        "getMountedVirtualThreadCount" => leaf!(|_: &mut Context| scheduler().snapshot().threads.running as i32),
        "getQueuedVirtualThreadCount" => leaf!(|_: &mut Context| scheduler().snapshot().threads.runnable as i64),
    }
};

/// A `ForkJoinPool`'s.
const MAX_PARALLELISM: usize = 0x7fff;

fn pool_size(_: &mut Context) -> i32 {
    let CarrierCounts { busy, idle, blocked } = scheduler().snapshot().carriers;
    (busy + idle + blocked) as i32
}

fn set_parallelism(cx: &mut Context, _: Ref, size: i32) -> Result<()> {
    let size = usize::try_from(size).ok().and_then(NonZeroUsize::new).filter(|size| size.get() <= MAX_PARALLELISM);
    scheduler().set_parallelism(size.ok_or_else(|| cx.throw_bare(Exception::IllegalArgument))?);
    Ok(())
}
