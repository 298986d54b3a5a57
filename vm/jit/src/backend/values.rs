//! From a graph's values to Cranelift's, across safepoints.

use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, SourceLoc};
use cranelift_frontend::Variable;
use weft_classfile::Kind;

use super::Safepoint;
use super::lower::Lowering;
use super::roots::{FrameSlot, is_frequent_call};
use crate::emit::Known;
use crate::graph::{Op, Position, Value};

/// Never `readonly` or `can_move`: such a load could sink past a safepoint and use a stale address.
pub const MEMORY: MemFlagsData = MemFlagsData::trusted();

#[derive(Clone, Copy, Default)]
pub enum Place {
    #[default]
    Undefined,
    /// The result of a comparison is still a byte here.
    Fixed(ir::Value),
    /// A reference that safepoints redefine.
    Moving(Variable),
}

pub fn type_of(kind: Kind) -> ir::Type {
    match kind {
        Kind::Boolean | Kind::Byte => I8,
        Kind::Char | Kind::Short => I16,
        Kind::Int => I32,
        Kind::Float => F32,
        Kind::Double => F64,
        Kind::Long | Kind::Reference | Kind::Void => I64,
    }
}

impl Lowering<'_> {
    pub fn word(&mut self, bits: i64) -> ir::Value {
        self.builder.ins().iconst(I64, bits)
    }

    pub fn int(&mut self, bits: i32) -> ir::Value {
        self.builder.ins().iconst(I32, i64::from(bits as u32))
    }

    pub fn load(&mut self, loaded: ir::Type, address: ir::Value, offset: usize) -> ir::Value {
        self.builder.ins().load(loaded, MEMORY, address, offset as i32)
    }

    /// Loads an address that is kept in 32 bits.
    pub fn load_low(&mut self, address: ir::Value, offset: usize) -> ir::Value {
        self.builder.ins().uload32(MEMORY, address, offset as i32)
    }

    pub fn store(&mut self, value: ir::Value, address: ir::Value, offset: usize) {
        self.builder.ins().store(MEMORY, value, address, offset as i32);
    }

    /// Good until the next safepoint, after which the thread may be on another carrier.
    pub fn context(&mut self) -> ir::Value {
        self.builder.ins().get_pinned_reg(I64)
    }

    pub fn type_of_value(&self, value: ir::Value) -> ir::Type {
        self.builder.func.dfg.value_type(value)
    }

    pub fn define(&mut self, value: Value, result: ir::Value) {
        if !self.roots.moves(value) {
            self.places[value] = Place::Fixed(result);
            return;
        }
        let variable = self.builder.declare_var(I64);
        self.builder.def_var(variable, result);
        self.places[value] = Place::Moving(variable);
        if let Some(slot) = self.roots.home(value) {
            self.store_slot(result, slot);
            self.path.loaded.push(value);
        }
    }

    /// It may load a resident and remember that it did, so a node gets its inputs before it branches.
    pub fn get(&mut self, value: Value) -> ir::Value {
        let node = &self.graph[value];
        match (self.places[value], &node.op) {
            (Place::Fixed(flag), _) if self.type_of_value(flag) == I8 => self.builder.ins().uextend(I32, flag),
            (Place::Fixed(fixed), _) => fixed,
            (Place::Moving(variable), _) => {
                if let Some(slot) = self.roots.home(value).filter(|_| !self.path.loaded.contains(&value)) {
                    self.reload(value, slot);
                    self.path.loaded.push(value);
                }
                self.builder.use_var(variable)
            }
            (_, &Op::Constant(bits)) => match node.kind {
                Kind::Int => self.int(bits as i32),
                Kind::Float => self.builder.ins().f32const(ir::immediates::Ieee32::with_bits(bits as u32)),
                Kind::Double => self.builder.ins().f64const(ir::immediates::Ieee64::with_bits(bits as u64)),
                _ => self.word(bits),
            },
            // A mirror never moves.
            (_, &Op::Object(Known { mirrored: Some(class), .. })) => self.word(class.mirror().to_bits() as i64),
            (_, &Op::Object(object)) => {
                let slot = self.exits.constant(object).slot();
                let address = self.word(slot.expose_provenance() as i64);
                self.load(I64, address, 0)
            }
            (_, op) => unreachable!("{value} = {op:?} is used before it is defined"),
        }
    }

    /// A value as the calling convention passes it.
    pub fn slot_of(&mut self, value: Value) -> ir::Value {
        let value = self.get(value);
        let bits = self.bits_of(value);
        if self.type_of_value(bits) == I64 { bits } else { self.builder.ins().uextend(I64, bits) }
    }

    pub fn value_in_slot(&mut self, slot: ir::Value, kind: Kind) -> ir::Value {
        let bits = if matches!(kind, Kind::Int | Kind::Float) { self.builder.ins().ireduce(I32, slot) } else { slot };
        self.cast(bits, type_of(kind))
    }

    pub fn bits_of(&mut self, value: ir::Value) -> ir::Value {
        self.cast(value, self.type_of_value(value).as_int())
    }

    pub fn cast(&mut self, value: ir::Value, to: ir::Type) -> ir::Value {
        if self.type_of_value(value) == to { value } else { self.builder.ins().bitcast(to, MemFlagsData::new(), value) }
    }

    fn store_slot(&mut self, reference: ir::Value, slot: FrameSlot) {
        self.builder.ins().stack_store(I64, reference, self.reference_slots, slot.0 as i32 * 8);
    }

    fn reload(&mut self, value: Value, slot: FrameSlot) {
        let Place::Moving(variable) = self.places[value] else { unreachable!("{value} is live across a safepoint") };
        let reference = self.builder.ins().stack_load(I64, I64, self.reference_slots, slot.0 as i32 * 8);
        self.builder.def_var(variable, reference);
    }

    /// Brackets the one call instruction that `call` emits for a node with what lets the collector move objects.
    pub fn at_safepoint<R>(&mut self, node: Value, position: &Position, call: impl FnOnce(&mut Self) -> R) -> R {
        let roots = self.roots;
        for &(value, slot) in roots.across(node).iter().filter(|(value, _)| roots.home(*value).is_none()) {
            let reference = self.get(value);
            self.store_slot(reference, slot);
        }
        let references = roots.across(node).iter().map(|&(_, slot)| slot).collect();
        self.builder.set_srcloc(SourceLoc::new(self.safepoints.len() as u32));
        self.safepoints.push(Safepoint { position: position.clone(), references });
        let result = call(self);
        self.builder.set_srcloc(SourceLoc::default());

        self.path.fresh = None;
        if is_frequent_call(self.graph, node) {
            self.path.loaded.clear();
            return result;
        }
        self.path.loaded.retain(|&loaded| roots.across(node).iter().any(|&(value, _)| value == loaded));
        for &(value, slot) in roots.across(node) {
            if roots.home(value).is_none() || self.path.loaded.contains(&value) {
                self.reload(value, slot);
            }
        }
        result
    }
}
