//! Fences, and the barriers that keep a new object whole for a thread that gets it through a race.
//!
//! The stores of a header, and those of a constructor that sets final fields, must come before any store that shares
//! the object. The reader needs no barrier, since its loads depend on the reference. A barrier waits for the first node
//! that might share something, so one serves a run of allocations and constructors. A failed guard leaves without it,
//! and `deoptimize` makes up for that.

use cranelift_codegen::ir::{InstBuilder, SourceLoc};
use cranelift_codegen::{Final, MachSrcLoc};
use weft_classfile::Kind;

use super::lower::Lowering;
use crate::arch::{self, IS_STRONGLY_ORDERED};
use crate::graph::{Graph, Op, Order, Value};

/// The source location of a fence that need only order stores. It is no safepoint's.
const STORE_BARRIER: u32 = 1 << 31;

/// The barrier that a block has put off.
#[derive(Default)]
pub struct Publication {
    is_due: bool,
    /// What has been allocated meanwhile. A store into one of these shares nothing.
    private: Vec<Value>,
}

impl Publication {
    /// Is shown each node of a block in turn.
    pub fn needs_barrier_before(&mut self, graph: &Graph, value: Value) -> bool {
        if IS_STRONGLY_ORDERED {
            return false;
        }
        let Self { is_due, private } = self;
        let inputs = &graph[value].inputs;
        match &graph[value].op {
            Op::New(..) => {
                private.push(value);
                *is_due = true;
            }
            Op::Publish => *is_due = true,
            Op::Store(access) if access.kind != Kind::Reference || private.contains(&inputs[0]) => {}
            Op::Guard(..) | Op::KeepAlive => {}
            op if op.is_removable() => {}
            _ => return std::mem::take(self).is_due,
        }
        false
    }
}

impl Lowering<'_> {
    pub fn lower_fence(&mut self, order: Order) {
        match order {
            Order::Plain => _ = self.builder.ins().sequence_point(),
            Order::Ordered if IS_STRONGLY_ORDERED => _ = self.builder.ins().sequence_point(),
            _ => _ = self.builder.ins().fence(),
        }
    }

    pub fn order_stores(&mut self) {
        self.builder.set_srcloc(SourceLoc::new(STORE_BARRIER));
        self.builder.ins().fence();
        self.builder.set_srcloc(SourceLoc::default());
    }
}

/// Gives the fences of [`Lowering::order_stores`] their final form.
pub fn weaken_store_barriers(body: &mut [u8], locations: &[MachSrcLoc<Final>]) {
    for barrier in locations.iter().filter(|location| location.loc.bits() == STORE_BARRIER) {
        arch::weaken_to_store_barrier(&mut body[barrier.start as usize..]);
    }
}
