//! The records of inflated monitors: inflating, and deflating the idle ones at a collection.

use std::ops::Deref;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed};

use parking_lot::Mutex;
use weft_heap::{Collection, Ref};

use super::inflated::Lock;
use super::word::LockWord;
use super::{INFLATED, TAG_BITS, TAG_MASK};
use crate::thread::slab::{Record, Slab, Stock};
use crate::thread::sync::AtomicU32;

#[repr(align(64))]
pub(super) struct Monitor {
    lock: Lock,
    /// The object's word once it is deflated: neutral or hashed.
    pub displaced: AtomicU32,
    number: std::sync::atomic::AtomicU32,
}

// SAFETY: zeros are a lock that is open and has no waiters. No pointer to a record is kept across a safepoint.
unsafe impl Record for Monitor {
    fn prepare(&self, number: u32) {
        self.number.store(number, Relaxed);
    }
}

impl Deref for Monitor {
    type Target = Lock;

    #[inline]
    fn deref(&self) -> &Lock {
        &self.lock
    }
}

impl Monitor {
    /// One of loom's parts, outside the slab.
    #[cfg(test)]
    pub fn new(number: u32) -> Self {
        Self { lock: Lock::default(), displaced: AtomicU32::new(0), number: number.into() }
    }

    /// The lock word that names it.
    pub fn word(&self) -> u32 {
        self.number.load(Relaxed) << TAG_BITS | INFLATED
    }

    /// The hashed word that the object has, or else `fresh`, which it has from now on.
    pub fn hash_or(&self, fresh: u32) -> u32 {
        match self.displaced.load(Relaxed) {
            0 => self.displaced.compare_exchange(0, fresh, Relaxed, Relaxed).map_or_else(|won| won, |_| fresh),
            hashed => hashed,
        }
    }
}

/// Each record in use is listed with its object, which it does not keep alive.
struct Lists {
    stock: Stock<Monitor>,
    /// Inflated since the last collection. A nursery collection looks at no others.
    young: Vec<(&'static Monitor, Ref)>,
    old: Vec<(&'static Monitor, Ref)>,
}

static MONITORS: Slab<Monitor> = Slab::new("inflated monitors", 1 << 27);
static LISTS: Mutex<Lists> = Mutex::new(Lists { stock: Stock::new(&MONITORS), young: Vec::new(), old: Vec::new() });

/// Where compiled code finds the record that an inflated word names.
pub struct RecordLayout {
    /// Of the address of record 1.
    pub first_address: usize,
    pub bytes: usize,
    /// Of a `u32` that is zero or the owner's thin lock, unless an exit has a thread to wake.
    pub state_offset: usize,
    /// Of a `u32`: how many more times than once the owner has entered.
    pub depth_offset: usize,
}

pub fn record_layout() -> RecordLayout {
    let lock = std::mem::offset_of!(Monitor, lock);
    RecordLayout {
        first_address: MONITORS.first_address().expose_provenance(),
        bytes: size_of::<Monitor>(),
        state_offset: lock + Lock::STATE_OFFSET,
        depth_offset: lock + Lock::DEPTH_OFFSET,
    }
}

/// The record that a lock word names, if it is inflated.
#[inline]
pub(super) fn record_in(word: u32) -> Option<&'static Monitor> {
    if word & TAG_MASK == INFLATED { MONITORS.get(word >> TAG_BITS) } else { None }
}

/// The object's record, which is valid until the next safepoint.
#[inline]
pub(super) fn inflate(object: Ref) -> &'static Monitor {
    record_in(object.lock_word().load(Acquire)).unwrap_or_else(|| give_record(object))
}

#[cold]
fn give_record(object: Ref) -> &'static Monitor {
    let mut lists = LISTS.lock();
    let monitor = lists.stock.take();
    if let Err(other) = object.move_into(monitor) {
        lists.stock.free.push(monitor);
        return other;
    }
    lists.young.push((monitor, object));
    monitor
}

impl LockWord for Ref {
    #[inline(always)]
    fn read(self, order: Ordering) -> u32 {
        self.lock_word().load(order)
    }

    #[inline(always)]
    fn replace(self, seen: u32, new: u32, order: Ordering) -> bool {
        self.lock_word().compare_exchange(seen, new, order, Relaxed).is_ok()
    }

    #[inline(always)]
    fn record_in(self, word: u32) -> Option<&'static Monitor> {
        record_in(word)
    }

    #[inline(always)]
    fn inflate(self) -> &'static Monitor {
        inflate(self)
    }
}

/// Frees the records of dead objects and idle monitors. `forward` gives the new address of an object that survived.
pub(crate) fn sweep(collection: Collection, forward: &dyn Fn(Ref) -> Option<Ref>) {
    let Lists { stock, young, old } = &mut *LISTS.lock();
    if collection == Collection::Full {
        young.append(old);
    }
    for (monitor, object) in young.drain(..) {
        match forward(object) {
            Some(object) if !monitor.is_idle() => old.push((monitor, object)),
            Some(object) => {
                object.lock_word().store(monitor.displaced.load(Relaxed), Relaxed);
                stock.free.push(monitor);
            }
            None => stock.free.push(monitor),
        }
    }
    if collection == Collection::Full {
        young.shrink_to_fit();
        // SAFETY: this is a pause.
        unsafe { stock.trim() };
    }
}
