//! What memory is known to hold, so that a value is not loaded twice.

use weft_classfile::Kind;
use weft_heap::{ARRAY_ELEMENTS_OFFSET, Ref};

use super::Emitter;
use crate::graph::{Access, Constancy, Op, Order, Place, Value};
use crate::world;

/// More would only keep values in registers that are better off in memory.
const CAPACITY: usize = 32;

/// Places that may be the same place: fields at one offset, or elements, of one kind.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Region {
    kind: Kind,
    offset: Option<u32>,
}

impl Region {
    fn of(access: Access) -> Option<Self> {
        match access.place {
            Place::Field { offset, .. } => Some(Self { kind: access.kind, offset: Some(offset) }),
            Place::Element => Some(Self { kind: access.kind, offset: None }),
            Place::Raw | Place::Bytes => None,
        }
    }

    fn is_primitive_elements(self) -> bool {
        self.offset.is_none() && self.kind != Kind::Reference
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    region: Region,
    object: Value,
    index: Option<Value>,
    value: Value,
}

#[derive(Clone, Default)]
pub(super) struct Memory(Vec<Entry>);

impl Memory {
    pub fn clobber(&mut self) {
        self.0.clear();
    }

    pub fn forget(&mut self, writes: &Writes) {
        self.0.retain(|entry| !writes.includes(entry.region));
    }

    pub fn forget_primitive_elements(&mut self) {
        self.0.retain(|entry| !entry.region.is_primitive_elements());
    }

    pub fn intersect(&mut self, other: &Self) {
        self.0.retain(|entry| other.0.contains(entry));
    }

    fn remember(&mut self, entry: Entry) {
        if self.0.len() == CAPACITY {
            self.0.remove(0);
        }
        self.0.push(entry);
    }
}

/// What some code may write.
#[derive(Default)]
pub struct Writes {
    everything: bool,
    primitive_elements: bool,
    regions: Vec<Region>,
}

impl Writes {
    pub const EVERYTHING: Self = Self { everything: true, primitive_elements: true, regions: Vec::new() };

    pub fn of<'a>(ops: impl Iterator<Item = &'a Op>) -> Self {
        let (mut regions, mut primitive_elements) = (Vec::new(), false);
        for op in ops {
            match *op {
                _ if op.clobbers_memory() || regions.len() > 2 * CAPACITY => return Self::EVERYTHING,
                _ if op.clobbers_primitive_elements() => primitive_elements = true,
                Op::Store(access) => regions.extend(Region::of(access).filter(|region| !regions.contains(region))),
                _ => {}
            }
        }
        Self { everything: false, primitive_elements, regions }
    }

    pub fn may_change(&self, access: Access) -> bool {
        Region::of(access).is_none_or(|region| self.includes(region))
    }

    fn includes(&self, region: Region) -> bool {
        self.everything || (self.primitive_elements && region.is_primitive_elements()) || self.regions.contains(&region)
    }
}

impl Emitter {
    pub(super) fn load(&mut self, access: Access, place: &[Value]) -> Value {
        if let Some(constant) = self.fold_load(access, place) {
            return constant;
        }
        let region = Region::of(access).filter(|_| access.order == Order::Plain);
        let (object, index) = (place[0], place.get(1).copied());
        let mut entries = self.path.iter().flat_map(|path| &path.memory.0);
        if let Some(known) =
            entries.find(|entry| (Some(entry.region), entry.object, entry.index) == (region, object, index))
        {
            return known.value;
        }
        let value = self.append(Op::Load(access), access.kind.on_stack(), place, None);
        if let (Some(region), Some(path)) = (region, &mut self.path) {
            path.memory.remember(Entry { region, object, index, value });
        }
        value
    }

    /// The value is already narrowed to the kind of the place.
    pub(super) fn store(&mut self, access: Access, inputs: &[Value]) -> Value {
        if self.stores_default(access, inputs) {
            return self.constant(Kind::Void, 0);
        }
        let store = self.append(Op::Store(access), Kind::Void, inputs, None);
        let (Some(region), Some(path), Order::Plain) = (Region::of(access), &mut self.path, access.order) else {
            return store;
        };
        let (object, value) = (inputs[0], inputs[inputs.len() - 1]);
        let index = (access.place == Place::Element).then_some(inputs[1]);
        let graph = &self.graph;
        let has_identity = |value: Value| matches!(graph[value].op, Op::Object(_) | Op::New(..));
        let constant = |index: Option<Value>| graph.bits(index?);
        path.memory.0.retain(|entry| {
            entry.region != region
                || (entry.object != object && has_identity(entry.object) && has_identity(object))
                || constant(entry.index).zip(constant(index)).is_some_and(|(a, b)| a != b)
        });
        path.memory.remember(Entry { region, object, index, value });
        store
    }

    /// Whether a store puts zero in a field that has held nothing else since its object was allocated, just before.
    fn stores_default(&self, access: Access, inputs: &[Value]) -> bool {
        let (Some(path), Place::Field { .. }, Order::Plain) = (&self.path, access.place, access.order) else {
            return false;
        };
        let is_elsewhere = |op: &Op| match *op {
            Op::Store(other) => {
                Region::of(other).is_some_and(|other| Some(other) != Region::of(access)) && !op.clobbers_memory()
            }
            _ => !op.clobbers_memory(),
        };
        let mut recent = self.graph[path.block].nodes.iter().rev().take(super::CANDIDATES);
        self.graph.bits(inputs[1]) == Some(0)
            && self.graph[inputs[0]].is_new()
            && recent.find(|&&node| node == inputs[0] || !is_elsewhere(&self.graph[node].op)) == Some(&inputs[0])
    }

    /// Records that a field holds `value`.
    pub fn assume_field(&mut self, object: Value, offset: u32, value: Value) {
        let region = Region { kind: self.graph[value].kind, offset: Some(offset) };
        self.path.iter_mut().for_each(|path| path.memory.remember(Entry { region, object, index: None, value }));
    }

    /// Reads a place that never changes, in an object that is known.
    fn fold_load(&mut self, access: Access, place: &[Value]) -> Option<Value> {
        let known = self.known_object(place[0])?;
        let object = known.handle.get();
        let (offset, constancy) = match access.place {
            Place::Field { offset, constancy } => (offset as usize, constancy),
            Place::Element => {
                let dimensions = self.constants.stable_arrays.get(&known)? - 1;
                let index =
                    u32::try_from(self.graph.bits(place[1])?).ok().filter(|&index| index < object.array_length())?;
                (ARRAY_ELEMENTS_OFFSET + ((index as usize) << access.kind.size_log2()), Constancy::Stable(dimensions))
            }
            Place::Raw | Place::Bytes => return None,
        };
        if constancy == Constancy::Mutable {
            return None;
        }
        let bits = world::read(object, offset, access.kind);
        if bits == 0 && constancy != Constancy::Final {
            return None;
        }
        if access.kind != Kind::Reference {
            return Some(self.constant(access.kind.on_stack(), bits));
        }
        let value = self.object(Ref::from_bits(bits as u64));
        if let (Constancy::Stable(dimensions @ 1..), Some(array)) = (constancy, self.known_object(value)) {
            self.constants.stable_arrays.insert(array, dimensions);
        }
        Some(value)
    }
}
