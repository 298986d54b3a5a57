//! The Java heap: how objects are laid out, allocated and collected, on MMTk's GenImmix.
//!
//! No MMTk type appears in the interface, so the collector is compiled once, here.
//!
//! | Module | Job |
//! |---|---|
//! | `object` | [`Ref`] and the object header |
//! | `shape` | [`Shape`]: the size of a class's objects and where their references are |
//! | `mutator` | [`Mutator`]: one OS thread's allocation |
//! | `barrier` | the write barrier and the remembered set |
//! | `bits` | the tables of one bit for each object |
//! | `hooks` | [`Hooks`]: what a collection needs from the runtime |
//! | `heap` | [`Heap`]: start-up, requests to collect, statistics |
//! | `sizing` | when to collect, how far to grow, and when memory is out |
//! | `scan` | finds the slots of an object |
//! | `references` | `java.lang.ref` |
//! | `binding` | MMTk's traits and spaces, and the trace |

mod barrier;
mod binding;
mod bits;
mod heap;
mod hooks;
mod mutator;
mod object;
mod references;
mod scan;
mod shape;
mod sizing;

pub use barrier::{BarrierBits, write_barrier_slow};
pub use heap::{Heap, InitError, MAX_HEAP_BYTES, MIN_HEAP_BYTES, Options, Statistics, Totals};
pub use hooks::{Collection, Hooks, Report, RootShare, SlotVisitor};
pub use mutator::{MAX_NURSERY_OBJECT_SIZE, Mutator, Placement};
pub use object::{
    ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, HEADER_SIZE, LOCK_WORD_OFFSET, MIRROR_STATICS_OFFSET, OBJECT_ALIGNMENT,
    Ref, SHAPE_OFFSET, order_stores,
};
pub use shape::{Kind, Shape, Strength};
