//! Allocation, fields and array elements.
//!
//! A function named `allocate_*` returns a bare reference, and one named `new_*` a handle.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI8, AtomicI16, AtomicI32, AtomicU16, AtomicU64};

use weft_classfile::Kind;
use weft_heap::{ARRAY_ELEMENTS_OFFSET, HEADER_SIZE, Placement, Ref};

use crate::memory::blocks;
use crate::memory::known::KnownClass;
use crate::{Class, Context, Exception, Field, Local, Primitive, Result, Slot, ToRef, class_of, known_class};

/// HotSpot's limit, which programs size their arrays by.
const MAX_ARRAY_LENGTH: i32 = i32::MAX - 2;

impl Context {
    /// An instance with no constructor run. The class is instantiable, and is not initialised here.
    #[inline]
    pub fn allocate_instance(&mut self, class: &'static Class) -> Result<Ref> {
        self.mutator
            .new_instance(&class.shape, Placement::Movable)
            .ok_or_else(|| self.throw_out_of_memory("Java heap space"))
    }

    /// An instance with no constructor run, of a class that is initialised first.
    pub fn new_instance(&mut self, class: &'static Class) -> Result<Local> {
        if !class.is_instantiable() {
            return Err(self.throw(Exception::ReflectiveInstantiation, class));
        }
        if class.shape.kind() == weft_heap::Kind::Mirror {
            return Err(self.throw(Exception::ReflectiveIllegalAccess, class));
        }
        self.initialize(class)?;
        let object = self.allocate_instance(class)?;
        Ok(self.local(object))
    }

    #[inline]
    pub fn allocate_array(&mut self, array_class: &'static Class, length: i32) -> Result<Ref> {
        if length < 0 {
            return Err(self.throw(Exception::NegativeArraySize, length));
        }
        if length > MAX_ARRAY_LENGTH {
            return Err(self.throw_out_of_memory("Requested array size exceeds VM limit"));
        }
        self.try_allocate_array(array_class, length).ok_or_else(|| self.throw_out_of_memory("Java heap space"))
    }

    /// `None` where [`Context::allocate_array`] throws. It may collect.
    #[inline]
    pub fn try_allocate_array(&mut self, array_class: &'static Class, length: i32) -> Option<Ref> {
        let length = (0..=MAX_ARRAY_LENGTH).contains(&length).then_some(length as u32)?;
        self.mutator.new_array(&array_class.shape, length, Placement::Movable)
    }

    /// An array of `length` zeros or nulls.
    pub fn new_array(&mut self, component: &'static Class, length: usize) -> Result<Local> {
        let class = component.array_class(self)?;
        let array = self.allocate_array(class, length.try_into().unwrap_or(i32::MAX))?;
        Ok(self.local(array))
    }

    /// What `multianewarray` makes. `array_class` has at least as many dimensions as there are lengths.
    pub fn allocate_multi_array(&mut self, array_class: &'static Class, lengths: &[i32]) -> Result<Ref> {
        if let Some(negative) = lengths.iter().find(|&&length| length < 0) {
            return Err(self.throw(Exception::NegativeArraySize, negative));
        }
        let array = self.allocate_array(array_class, lengths[0])?;
        let Some(component) = array_class.component().filter(|_| lengths.len() > 1) else { return Ok(array) };
        self.scoped(|cx| {
            let array = cx.local(array);
            for index in 0..lengths[0] as usize {
                let inner = cx.allocate_multi_array(component, &lengths[1..])?;
                set_element(cx, array, index, inner);
            }
            Ok(array.get())
        })
    }

    /// A shallow copy of an instance or an array, other than a mirror.
    pub fn allocate_copy(&mut self, original: Local) -> Result<Ref> {
        let class = class_of(original);
        let blank = match class.is_array() {
            true => self.allocate_array(class, original.get().array_length() as i32)?,
            false => self.allocate_instance(class)?,
        };
        Ok(fill_copy(blank, original.get()))
    }

    /// As [`Context::allocate_copy`], or `None` if that would take a collection.
    #[inline]
    pub fn try_allocate_copy(&self, original: Ref) -> Option<Ref> {
        let blank = match original.shape() {
            shape if shape.is_array() => self.mutator.try_new_array(shape, original.array_length()),
            shape => self.mutator.try_new_instance(shape),
        };
        Some(fill_copy(blank?, original))
    }
}

/// `copy` was just allocated with the class and length of `original`.
#[inline]
fn fill_copy(copy: Ref, original: Ref) -> Ref {
    let start = if copy.shape().is_array() { ARRAY_ELEMENTS_OFFSET } else { HEADER_SIZE };
    let words = (copy.size() - start) / size_of::<u64>();
    let (from, to) = (original.field_address(start).cast::<u64>(), copy.field_address(start).cast::<u64>());
    // SAFETY: both have the same size, and the copy is new, so it needs no barrier. References are copied whole,
    // since another thread may be writing them.
    unsafe {
        match copy.shape().kind() {
            weft_heap::Kind::PrimitiveArray => blocks::copy(from.cast(), to.cast(), words * size_of::<u64>()),
            _ => (0..words).for_each(|index| to.add(index).write(from.add(index).read_volatile())),
        }
    }
    copy
}

/// Whether an array has `count` elements from `start`.
#[inline]
pub fn has_run(array: Ref, start: i32, count: i32) -> bool {
    (start | count) >= 0 && start as u32 + count as u32 <= array.array_length()
}

/// Does `System.arraycopy`, as far as that gets before it throws, and tells whether it is done. It does not collect.
#[inline]
pub fn try_copy_elements(cx: &Context, (from, from_start): (Ref, i32), (to, to_start): (Ref, i32), count: i32) -> bool {
    let are_arrays = !from.is_null() && !to.is_null() && from.shape().is_array() && to.shape().is_array();
    if !(are_arrays && has_run(from, from_start, count) && has_run(to, to_start, count)) {
        return false;
    }
    if !class_of(from).is_subtype_of(class_of(to)) {
        return try_copy_checked(cx, (from, from_start as usize), (to, to_start as usize), count as usize);
    }
    let shift = from.shape().element_size_log2();
    let element = |array: Ref, index: i32| array.field_address(ARRAY_ELEMENTS_OFFSET + ((index as usize) << shift));
    // SAFETY: every element of the first array may be stored in the second, and both runs are within bounds.
    unsafe {
        match from.shape().kind() {
            _ if shift == 0 => element(from, from_start).copy_to(element(to, to_start), count as usize),
            weft_heap::Kind::PrimitiveArray => {
                blocks::copy(element(from, from_start), element(to, to_start), (count as usize) << shift)
            }
            _ => cx.mutator.copy_references(from, from_start as u32, to, to_start as u32, count as u32),
        }
    }
    true
}

#[inline(never)]
fn try_copy_checked(
    cx: &Context,
    (from, from_start): (Ref, usize),
    (to, to_start): (Ref, usize),
    count: usize,
) -> bool {
    let holds_references = |array: Ref| array.shape().kind() == weft_heap::Kind::ReferenceArray;
    let Some(target) = class_of(to).component().filter(|_| holds_references(from) && holds_references(to)) else {
        return false;
    };
    let slots = |start: usize| (0..count).map(move |it| ARRAY_ELEMENTS_OFFSET + (start + it) * size_of::<Ref>());
    let mut latest = target;
    // Each element is read once, since another thread may swap it after its check.
    let is_done = slots(from_start).zip(slots(to_start)).all(|(source, destination)| {
        // SAFETY: both runs are within bounds, and the barrier follows.
        let value: Ref = unsafe { from.load(source) };
        if !value.is_null() && class_of(value) != latest {
            latest = class_of(value);
            if !latest.is_subtype_of(target) {
                return false;
            }
        }
        // SAFETY: as above.
        unsafe { to.store(destination, value) };
        true
    });
    cx.mutator.post_write_elements(to, to_start as u32, count as u32);
    is_done
}

/// Reads a value of `kind` in one access, with no ordering.
///
/// # Safety
/// The object has such a value at `offset`.
#[inline(always)]
pub unsafe fn load(object: Ref, offset: usize, kind: Kind) -> Slot {
    // SAFETY: the caller vouches for the place.
    unsafe {
        match kind {
            Kind::Boolean | Kind::Byte => Slot::of(object.load::<i8>(offset)),
            Kind::Char => Slot::of(object.load::<u16>(offset)),
            Kind::Short => Slot::of(object.load::<i16>(offset)),
            Kind::Int | Kind::Float => Slot::of(object.load::<i32>(offset)),
            Kind::Long | Kind::Double | Kind::Reference | Kind::Void => Slot(object.load(offset)),
        }
    }
}

/// Writes a value of `kind` in one access, with the write barrier and no ordering.
///
/// # Safety
/// The object has such a value at `offset`.
#[inline(always)]
pub unsafe fn store(cx: &Context, object: Ref, offset: usize, kind: Kind, value: Slot) {
    // SAFETY: the caller vouches for the place.
    unsafe {
        match kind {
            Kind::Boolean => object.store(offset, value.0 as u8 & 1),
            Kind::Byte => object.store(offset, value.0 as u8),
            Kind::Char | Kind::Short => object.store(offset, value.0 as u16),
            Kind::Int | Kind::Float => object.store(offset, value.0 as u32),
            Kind::Long | Kind::Double | Kind::Void => object.store(offset, value.0),
            Kind::Reference => cx.mutator.write_reference(object, offset, value.reference()),
        }
    }
}

/// As [`load`], with the ordering that the field asks for.
///
/// A volatile access is a `SeqCst` one, as in compiled code. On AArch64 a plain load with a fence after it could pass
/// compiled code's volatile store.
///
/// # Safety
/// The object has the field.
#[inline(always)]
pub unsafe fn load_field(object: Ref, field: &Field) -> Slot {
    let place = object.field_address(field.offset as usize);
    // SAFETY: the caller vouches for the field, which is aligned.
    unsafe {
        match field.kind {
            kind if !field.is_volatile() => load(object, field.offset as usize, kind),
            Kind::Boolean | Kind::Byte => Slot::of(AtomicI8::from_ptr(place.cast()).load(SeqCst)),
            Kind::Char => Slot::of(AtomicU16::from_ptr(place.cast()).load(SeqCst)),
            Kind::Short => Slot::of(AtomicI16::from_ptr(place.cast()).load(SeqCst)),
            Kind::Int | Kind::Float => Slot::of(AtomicI32::from_ptr(place.cast()).load(SeqCst)),
            Kind::Long | Kind::Double | Kind::Reference | Kind::Void => {
                Slot(AtomicU64::from_ptr(place.cast()).load(SeqCst))
            }
        }
    }
}

/// As [`store`], with the ordering that the field asks for.
///
/// # Safety
/// The object has the field.
#[inline(always)]
pub unsafe fn store_field(cx: &Context, object: Ref, field: &Field, value: Slot) {
    let (offset, place) = (field.offset as usize, object.field_address(field.offset as usize));
    // SAFETY: the caller vouches for the field, which is aligned.
    unsafe {
        match field.kind {
            kind if !field.is_volatile() => store(cx, object, offset, kind, value),
            Kind::Boolean => AtomicI8::from_ptr(place.cast()).store(value.0 as i8 & 1, SeqCst),
            Kind::Byte => AtomicI8::from_ptr(place.cast()).store(value.0 as i8, SeqCst),
            Kind::Char | Kind::Short => AtomicU16::from_ptr(place.cast()).store(value.0 as u16, SeqCst),
            Kind::Int | Kind::Float => AtomicI32::from_ptr(place.cast()).store(value.0 as i32, SeqCst),
            Kind::Long | Kind::Double | Kind::Void => AtomicU64::from_ptr(place.cast()).store(value.0, SeqCst),
            Kind::Reference => {
                AtomicU64::from_ptr(place.cast()).store(value.0, SeqCst);
                cx.mutator.post_write_slot(object, offset);
            }
        }
    }
}

fn check_holder(object: Ref, field: &Field) {
    let has_it =
        if field.is_static() { object == field.class.mirror() } else { class_of(object).is_subtype_of(field.class) };
    assert!(has_it, "a {} has no field {field}", class_of(object));
}

/// As `getfield` or, given the class's mirror, `getstatic`.
pub fn read_field(object: impl ToRef, field: &Field) -> Slot {
    check_holder(object.to_ref(), field);
    // SAFETY: the object has the field.
    unsafe { load_field(object.to_ref(), field) }
}

/// As `putfield` or, given the class's mirror, `putstatic`.
pub fn write_field(cx: &Context, object: impl ToRef, field: &Field, value: Slot) {
    check_holder(object.to_ref(), field);
    // SAFETY: the object has the field.
    unsafe { store_field(cx, object.to_ref(), field, value) }
}

pub fn length(array: impl ToRef) -> usize {
    assert!(class_of(array).is_array(), "a {} is not an array", class_of(array));
    array.to_ref().array_length() as usize
}

#[inline]
fn element_offset(array: Ref, index: usize) -> usize {
    assert!(array.shape().kind() == weft_heap::Kind::ReferenceArray && index < array.array_length() as usize);
    ARRAY_ELEMENTS_OFFSET + index * size_of::<Ref>()
}

/// An element of an array of references. The index must be in bounds.
#[inline]
pub fn element(array: impl ToRef, index: usize) -> Ref {
    let array = array.to_ref();
    // SAFETY: `element_offset` checks the type and the bounds.
    unsafe { array.load(element_offset(array, index)) }
}

/// Writes an element of an array of references, with no check of the value's type. The index must be in bounds.
#[inline]
pub fn set_element(cx: &Context, array: impl ToRef, index: usize, value: impl ToRef) {
    let array = array.to_ref();
    // SAFETY: `element_offset` checks the type and the bounds.
    unsafe { cx.mutator.write_reference(array, element_offset(array, index), value.to_ref()) }
}

/// The elements of a primitive array. The borrow of the reference is a reminder that they go stale as it does.
#[inline]
pub fn elements<T: Primitive>(array: &Ref) -> &[T] {
    // SAFETY: the elements are aligned and initialised.
    unsafe { &*raw_elements(*array) }
}

/// As [`elements`], to write them.
#[inline]
pub fn elements_mut<T: Primitive>(array: &mut Ref) -> &mut [T] {
    // SAFETY: as in `elements`. Only a Java program's own data race can alias them.
    unsafe { &mut *raw_elements(*array) }
}

/// The elements of a `byte[]`, unsigned.
#[inline]
pub fn bytes(array: &Ref) -> &[u8] {
    // SAFETY: as in `elements`, and `i8` and `u8` have the same layout.
    unsafe { &*(raw_elements::<i8>(*array) as *const [u8]) }
}

/// As [`bytes`], to write them.
#[inline]
pub fn bytes_mut(array: &mut Ref) -> &mut [u8] {
    // SAFETY: as in `elements_mut`, and `i8` and `u8` have the same layout.
    unsafe { &mut *(raw_elements::<i8>(*array) as *mut [u8]) }
}

#[inline]
fn raw_elements<T: Primitive>(array: Ref) -> *mut [T] {
    let shape = array.shape();
    assert!(shape.kind() == weft_heap::Kind::PrimitiveArray && 1 << shape.element_size_log2() == size_of::<T>());
    debug_assert!(class_of(array).component().is_some_and(|it| it.kind() == T::KIND), "not a {}[]", T::KIND.name());
    std::ptr::slice_from_raw_parts_mut(array.field_address(ARRAY_ELEMENTS_OFFSET).cast(), array.array_length() as usize)
}

pub fn new_primitive_array<T: Primitive>(cx: &mut Context, values: &[T]) -> Result<Local> {
    let array = cx.new_array(Class::primitive(T::KIND), values.len())?;
    elements_mut(&mut array.get()).copy_from_slice(values);
    Ok(array)
}

pub fn new_byte_array(cx: &mut Context, values: &[u8]) -> Result<Local> {
    let array = cx.new_array(Class::primitive(Kind::Byte), values.len())?;
    bytes_mut(&mut array.get()).copy_from_slice(values);
    Ok(array)
}

/// An array of `component` with what `make` gives for each item. The handles that `make` creates do not pile up.
pub fn new_array_with<T, R: ToRef>(
    cx: &mut Context,
    component: &'static Class,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    mut make: impl FnMut(&mut Context, T) -> Result<R>,
) -> Result<Local> {
    let items = items.into_iter();
    let array = cx.new_array(component, items.len())?;
    for (index, item) in items.enumerate() {
        cx.scoped(|cx| make(cx, item).map(|value| set_element(cx, array, index, value)))?;
    }
    Ok(array)
}

pub fn new_array_of(cx: &mut Context, component: &'static Class, values: &[Local]) -> Result<Local> {
    new_array_with(cx, component, values, |_, &value| Ok(value))
}

pub fn new_class_array(cx: &mut Context, classes: &[&'static Class]) -> Result<Local> {
    new_array_with(cx, known_class!("java/lang/Class").get(), classes, |_, class| Ok(class.mirror()))
}

static BOXES: [(Kind, KnownClass); 8] = [
    (Kind::Int, KnownClass::new("java/lang/Integer")),
    (Kind::Long, KnownClass::new("java/lang/Long")),
    (Kind::Boolean, KnownClass::new("java/lang/Boolean")),
    (Kind::Double, KnownClass::new("java/lang/Double")),
    (Kind::Char, KnownClass::new("java/lang/Character")),
    (Kind::Byte, KnownClass::new("java/lang/Byte")),
    (Kind::Short, KnownClass::new("java/lang/Short")),
    (Kind::Float, KnownClass::new("java/lang/Float")),
];

fn value_field(class: &Class) -> &'static Field {
    class.fields().iter().find(|field| !field.is_static()).expect("a box has a value")
}

/// A new box for a primitive, the object itself for a reference, or null for `void`.
pub fn box_value(cx: &mut Context, kind: Kind, value: Slot) -> Result<Local> {
    let Some((_, class)) = BOXES.iter().find(|(boxed, _)| *boxed == kind) else {
        return Ok(if kind == Kind::Void { Local::NULL } else { cx.local(value.reference()) });
    };
    let class = class.load(cx)?;
    let boxed = cx.new_instance(class)?;
    write_field(cx, boxed, value_field(class), value);
    Ok(boxed)
}

/// What a box holds, or `None` for null and any other object.
pub fn unbox(boxed: impl ToRef) -> Option<(Kind, Slot)> {
    let (kind, _) = BOXES.iter().find(|(_, class)| class.is_instance(boxed))?;
    Some((*kind, read_field(boxed, value_field(class_of(boxed)))))
}
