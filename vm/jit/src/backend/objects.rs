//! Memory and allocation: the fast paths of the runtime's routines.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I32, I64};
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, MemFlagsData};
use weft_classfile::Kind;
use weft_heap::{
    ARRAY_ELEMENTS_OFFSET, ARRAY_LENGTH_OFFSET, BarrierBits, LOCK_WORD_OFFSET, MAX_NURSERY_OBJECT_SIZE, Mutator,
    OBJECT_ALIGNMENT, SHAPE_OFFSET,
};
use weft_runtime::{Class, Context, vm};

use super::lower::Lowering;
use super::values::{MEMORY, type_of};
use crate::arch::IS_STRONGLY_ORDERED;
use crate::graph::{Access, Atomic, Node, Op, Order, Place, Trap, Value};
use crate::routines;
use crate::world::ClassId;

/// `Unsafe` reads and writes at any alignment.
pub const UNALIGNED: MemFlagsData = MemFlagsData::new().with_notrap();
const MUTATOR: usize = offset_of!(Context, mutator);

impl Lowering<'_> {
    pub fn lower_lookup(&mut self, node: &Node) -> ir::Value {
        let base = match node.inputs.first() {
            Some(&input) => self.get(input),
            None => self.context(),
        };
        match node.op {
            Op::ClassOf => self.load(I32, base, SHAPE_OFFSET),
            Op::Length => self.load(I32, base, ARRAY_LENGTH_OFFSET),
            Op::Mirror => {
                let class = self.builder.ins().uextend(I64, base);
                self.load(I64, class, Class::MIRROR_OFFSET)
            }
            Op::ThreadWord(offset) => self.load(I64, base, offset as usize),
            _ => self.load(I32, base, LOCK_WORD_OFFSET),
        }
    }

    /// The address of a place, as a base and an offset. It is good until the next safepoint.
    fn locate(&mut self, access: Access, inputs: &[Value]) -> (ir::Value, i32) {
        let object = self.get(inputs[0]);
        let (distance, offset) = match access.place {
            Place::Field { offset, .. } => return (object, offset as i32),
            Place::Raw | Place::Bytes => (self.get(inputs[1]), 0),
            Place::Element => {
                let index = self.get(inputs[1]);
                let index = self.builder.ins().uextend(I64, index);
                (self.builder.ins().ishl_imm_u(index, i64::from(access.kind.size_log2())), ARRAY_ELEMENTS_OFFSET as i32)
            }
        };
        (self.builder.ins().iadd(object, distance), offset)
    }

    fn address_of(&mut self, (base, offset): (ir::Value, i32)) -> ir::Value {
        self.builder.ins().iadd_imm_s(base, i64::from(offset))
    }

    /// A value as the integer that memory holds.
    fn stored_bits(&mut self, value: Value, kind: Kind) -> ir::Value {
        let value = self.get(value);
        let (bits, stored) = (self.bits_of(value), type_of(kind).as_int());
        if self.type_of_value(bits) == stored { bits } else { self.builder.ins().ireduce(stored, bits) }
    }

    fn loaded_value(&mut self, bits: ir::Value, kind: Kind) -> ir::Value {
        let value = self.cast(bits, type_of(kind));
        self.widen(value, kind)
    }

    pub fn lower_load(&mut self, access: Access, inputs: &[Value]) -> ir::Value {
        let (place, loaded) = (self.locate(access, inputs), type_of(access.kind));
        let bits = if access.order == Order::Plain {
            self.builder.ins().load(loaded, UNALIGNED, place.0, place.1)
        } else {
            let address = self.address_of(place);
            self.builder.ins().atomic_load(loaded.as_int(), MEMORY, address)
        };
        self.loaded_value(bits, access.kind)
    }

    pub fn lower_store(&mut self, access: Access, inputs: &[Value]) {
        let (place, value) = (self.locate(access, inputs), inputs[inputs.len() - 1]);
        let is_plain = access.order == Order::Plain;
        let bits = if is_plain && type_of(access.kind).is_float() {
            self.get(value)
        } else {
            self.stored_bits(value, access.kind)
        };
        if is_plain || (access.order == Order::Ordered && IS_STRONGLY_ORDERED) {
            self.builder.ins().store(UNALIGNED, bits, place.0, place.1);
        } else {
            let (address, stored) = (self.address_of(place), self.type_of_value(bits));
            if IS_STRONGLY_ORDERED {
                // An exchange orders as much as a store and a fence, and is quicker.
                self.builder.ins().atomic_rmw(stored, MEMORY, AtomicRmwOp::Xchg, address, bits);
            } else {
                self.builder.ins().atomic_store(MEMORY, bits, address);
            }
        }
        self.write_barrier(inputs[0], place, value);
    }

    pub fn lower_atomic(&mut self, access: Access, atomic: Atomic, inputs: &[Value]) -> ir::Value {
        let (place, value) = (self.locate(access, inputs), inputs[inputs.len() - 1]);
        let (address, bits) = (self.address_of(place), self.stored_bits(value, access.kind));
        let stored = self.type_of_value(bits);
        let old = match atomic {
            Atomic::Exchange => self.builder.ins().atomic_rmw(stored, MEMORY, AtomicRmwOp::Xchg, address, bits),
            Atomic::Add => self.builder.ins().atomic_rmw(stored, MEMORY, AtomicRmwOp::Add, address, bits),
            Atomic::CompareAndExchange => {
                let expected = self.stored_bits(inputs[inputs.len() - 2], access.kind);
                self.builder.ins().atomic_cas(MEMORY, address, expected, bits)
            }
        };
        self.write_barrier(inputs[0], place, value);
        self.loaded_value(old, access.kind)
    }

    fn write_barrier(&mut self, object: Value, place: (ir::Value, i32), value: Value) {
        let is_null = self.graph.bits(value).is_some();
        if self.graph[value].kind != Kind::Reference || is_null || self.path.fresh == Some(object) {
            return;
        }
        let object = self.get(object);
        let table = self.word(vm().heap.barrier_bits().base as i64);
        let index = self.builder.ins().ushr_imm_u(object, i64::from(BarrierBits::BYTE_SHIFT));
        let address = self.builder.ins().iadd(table, index);
        let byte = self.load(I8, address, 0);
        let (old, unlogged, next) = (self.cold_block(), self.cold_block(), self.inner_block());
        self.builder.ins().brif(byte, old, &[], next, &[]);

        self.enter(old);
        // A shift of a byte counts modulo eight.
        let bit = self.builder.ins().ushr_imm_u(object, i64::from(BarrierBits::BIT_SHIFT));
        let shifted = self.builder.ins().ushr(byte, bit);
        let is_unlogged = self.builder.ins().band_imm_u(shifted, 1);
        self.builder.ins().brif(is_unlogged, unlogged, &[], next, &[]);

        self.enter(unlogged);
        let slot = self.address_of(place);
        self.ask(routines::remember, object, slot);
        self.builder.ins().jump(next, &[]);
        self.enter(next);
    }

    pub fn lower_new(&mut self, value: Value, class: ClassId, trap: &Trap) {
        let length = self.graph[value].inputs.first().map(|&length| self.slot_of(length));
        let (slow, done) = (self.cold_block(), self.inner_block());
        let object = self.builder.append_block_param(done, I64);
        let shape = &class.get().shape;
        let size = match length {
            None => self.word(shape.instance_size() as i64),
            Some(length) => {
                let bytes = self.builder.ins().ishl_imm_u(length, i64::from(shape.element_size_log2()));
                let padded =
                    self.builder.ins().iadd_imm_s(bytes, (ARRAY_ELEMENTS_OFFSET + OBJECT_ALIGNMENT - 1) as i64);
                self.builder.ins().band_imm_s(padded, -(OBJECT_ALIGNMENT as i64))
            }
        };
        let most_elements = self.graph[value].inputs.first().map_or(0, |&length| self.graph[length].facts.max.max(0));
        if shape.instance_size() + ((most_elements as usize) << shape.element_size_log2()) > MAX_NURSERY_OBJECT_SIZE {
            let is_large =
                self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, size, MAX_NURSERY_OBJECT_SIZE as i64);
            self.leave_if(is_large, true, slow);
        }
        let context = self.context();
        let cursor = self.load(I64, context, MUTATOR + Mutator::CURSOR_OFFSET);
        let end = self.builder.ins().iadd(cursor, size);
        let limit = self.load(I64, context, MUTATOR + Mutator::LIMIT_OFFSET);
        let is_full = self.builder.ins().icmp(IntCC::UnsignedGreaterThan, end, limit);
        self.leave_if(is_full, true, slow);
        self.store(end, context, MUTATOR + Mutator::CURSOR_OFFSET);
        let header = self.word(shape.header() as i64);
        self.store(header, cursor, SHAPE_OFFSET);
        if let Some(length) = length {
            self.builder.ins().istore32(MEMORY, length, cursor, ARRAY_LENGTH_OFFSET as i32);
        }
        self.builder.ins().jump(done, &[cursor.into()]);

        self.enter(slow);
        let slots: Vec<_> = std::iter::once(self.word(class.address().into())).chain(length).collect();
        let allocated = self.call_routine(value, &trap.position, routines::allocate, &slots);
        let failure = self.failure(value, trap);
        self.builder.ins().brif(allocated, done, &[allocated.into()], failure, &[]);

        self.enter(done);
        self.define(value, object);
        self.path.fresh = Some(value);
    }
}
