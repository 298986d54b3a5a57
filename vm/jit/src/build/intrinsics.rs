//! Methods of the JDK that become nodes. One that declines is called like any other.

use weft_classfile::{Hints, Kind};
use weft_heap::ARRAY_ELEMENTS_OFFSET;
use weft_runtime::thread::monitor;
use weft_runtime::{Body, Context, Continuation, object};

use super::Parser;
use crate::arch::{has_multiply_add, has_rounding};
use crate::emit::{Edge, Path};
use crate::graph::{
    Access, Atomic, Binary, Constancy, Facts, Leaf, OnNull, Op, Order, Place, Reason, Test, Unary, Value,
};
use crate::world::{self, ClassId, MethodId};
use crate::{Refusal, routines};

/// The likelihood that a quick path does not apply.
const RARELY: f32 = 0.001;

impl Parser<'_> {
    /// The receiver, if there is one, is known not to be null.
    pub(super) fn intrinsic(&mut self, method: MethodId, arguments: &[Value]) -> Result<Option<Value>, Refusal> {
        if !method.class.loader.is_boot() {
            return Ok(None);
        }
        if let Body::Frameless { shortcut: Some(shortcut), .. } = method.body {
            let kind = if method.result == Kind::Reference { Kind::Reference } else { Kind::Int };
            return self.try_leaf(shortcut as *const (), kind, arguments, method, arguments).map(Some);
        }
        let name = method.name.bytes();
        Ok(match (method.class.name.bytes(), name) {
            (b"java/lang/Object", b"hashCode") | (b"java/lang/System", b"identityHashCode") => {
                Some(self.identity_hash(method, arguments[0])?)
            }
            (b"java/lang/Object", b"getClass") => {
                let class = self.emitter().emit(Op::ClassOf, Kind::Int, arguments);
                Some(self.emitter().emit(Op::Mirror, Kind::Reference, &[class]))
            }
            (b"java/lang/Object", b"clone") => Some(self.clone_object(method, arguments[0])?),
            (b"java/lang/System", b"arraycopy") => Some(self.copy_array(method, arguments)?),
            (b"java/lang/StringLatin1", b"equals") => Some(self.compare_lengths_first(method, arguments)?),
            (b"java/lang/StringUTF16", b"getChar" | b"putChar") => Some(self.access_char(arguments)),
            (b"java/lang/Class", _) => {
                self.class_intrinsic(name, arguments).or_else(|| self.test_any_class(name, arguments))
            }
            (b"java/lang/Thread", b"ensureMaterializedForStackWalk")
            | (b"java/lang/ref/Reference", b"reachabilityFence") => {
                Some(self.emitter().emit(Op::KeepAlive, Kind::Void, arguments))
            }
            (b"java/lang/Thread", _) => self.thread_intrinsic(name),
            (b"jdk/internal/misc/Unsafe", _) => {
                self.unsafe_intrinsic(method, &arguments[usize::from(!method.is_static())..])
            }
            (b"java/lang/Math" | b"java/lang/StrictMath" | b"java/lang/Integer" | b"java/lang/Long", _)
            | (b"java/lang/Float" | b"java/lang/Double", _) => self.number_intrinsic(method, arguments),
            (b"java/lang/ref/Reference" | b"java/lang/ref/PhantomReference", b"refersTo0") => {
                let referent = self.referent(arguments[0]);
                Some(self.emitter().test(Test::Equal, referent, arguments[1]))
            }
            (b"java/lang/ref/Reference", b"get" | b"get0") => Some(self.referent(arguments[0])),
            (b"java/lang/reflect/Array", b"newArray") => {
                let class = self.known_class(arguments[0]).and_then(ClassId::array_class);
                Some(match class {
                    Some(class) => self.allocate(class, Some(arguments[1])),
                    None => self.new_array_of_any(method, arguments)?,
                })
            }
            (b"java/lang/invoke/MethodHandleImpl", b"isCompileConstant") => {
                let is_constant = self.shared.emitter.known_object(arguments[0]).is_some();
                Some(self.emitter().int(is_constant.into()))
            }
            (b"java/lang/invoke/MethodHandleImpl", b"profileBoolean") => {
                self.profiled_boolean(arguments[0], arguments[1])
            }
            (b"jdk/internal/reflect/Reflection", b"getCallerClass") => self.caller_class(),
            (b"jdk/internal/util/Preconditions", b"checkIndex") => self.check_index(arguments[0], arguments[1]),
            _ => None,
        })
    }

    fn known_class(&self, mirror: Value) -> Option<ClassId> {
        self.shared.emitter.known_object(mirror)?.mirrored
    }

    /// The collector may clear it at any safepoint, so it is read anew each time.
    fn referent(&mut self, reference: Value) -> Value {
        let place = Place::Field { offset: world::referent_offset(), constancy: Constancy::Mutable };
        self.emitter().emit(
            Op::Load(Access { kind: Kind::Reference, place, order: Order::Ordered }),
            Kind::Reference,
            &[reference],
        )
    }

    /// Reads the hash from the header if it is there, and otherwise calls `method`.
    fn identity_hash(&mut self, method: MethodId, object: Value) -> Result<Value, Refusal> {
        let emitter = self.emitter();
        let is_null = emitter.is_zero(object);
        let [null, present] = emitter.branch(is_null, RARELY);
        emitter.resume(present);
        let header = emitter.emit(Op::LockWord, Kind::Int, &[object]);
        let [mask, hashed, bits] =
            [monitor::TAG_MASK, monitor::HASHED, monitor::TAG_BITS].map(|it| emitter.int(it as i32));
        let tag = emitter.binary(Binary::And, header, mask);
        let is_hashed = emitter.test(Test::Equal, tag, hashed);
        let [found, absent] = emitter.branch(is_hashed, 1.0 - RARELY);
        emitter.resume(found);
        let hash = emitter.binary(Binary::Ushr, header, bits);
        self.or_else_call(hash, [null, absent], method, &[object])
    }

    /// Merges the result of a quick path, which is the current one, with that of calling the method on the others.
    fn or_else_call(
        &mut self,
        quick: Value,
        others: impl IntoIterator<Item = Option<Path>>,
        method: MethodId,
        arguments: &[Value],
    ) -> Result<Value, Refusal> {
        let mut results = Vec::from_iter(self.result_edge(quick));
        self.emitter().merge(others.into_iter().flatten().map(|path| Edge { path, values: Vec::new() }).collect());
        let slow = self.call_out_of_line(method, arguments)?;
        results.extend(self.result_edge(slow));
        Ok(self.merge_results(results, method.result))
    }

    /// Calls a leaf that gives zero if it leaves the work to the method.
    pub(super) fn try_leaf(
        &mut self,
        function: *const (),
        kind: Kind,
        inputs: &[Value],
        method: MethodId,
        arguments: &[Value],
    ) -> Result<Value, Refusal> {
        let emitter = self.emitter();
        let result = emitter.emit(Op::Leaf(Leaf::with_context(function)), kind, inputs);
        let has_declined = emitter.is_zero(result);
        let [declined, done] = emitter.branch(has_declined, RARELY);
        emitter.resume(done);
        self.or_else_call(result, [declined], method, arguments)
    }

    /// Most strings that differ do so in length, which takes no call to see.
    fn compare_lengths_first(&mut self, equals: MethodId, arrays: &[Value]) -> Result<Value, Refusal> {
        let [left, right] = [arrays[0], arrays[1]].map(|array| {
            self.require_non_zero(array, Reason::Delegated);
            self.emitter().emit(Op::Length, Kind::Int, &[array])
        });
        let emitter = self.emitter();
        let is_as_long = emitter.test(Test::Equal, left, right);
        let [same, different] = emitter.branch(is_as_long, 0.5);
        emitter.resume(different);
        let no = emitter.int(0);
        self.or_else_call(no, [same], equals, arrays)
    }

    /// `(bytes, index)` or `(bytes, index, value)`. The JDK has checked the index.
    fn access_char(&mut self, arguments: &[Value]) -> Value {
        let (emitter, access) = (self.emitter(), Access { kind: Kind::Char, place: Place::Bytes, order: Order::Plain });
        let index = emitter.unary(Unary::Convert, Kind::Long, arguments[1]);
        let (distance, first) =
            (emitter.binary(Binary::Add, index, index), emitter.constant(Kind::Long, ARRAY_ELEMENTS_OFFSET as i64));
        let offset = emitter.binary(Binary::Add, distance, first);
        match arguments.get(2) {
            Some(&value) => emitter.emit(Op::Store(access), Kind::Void, &[arguments[0], offset, value]),
            None => emitter.emit(Op::Load(access), Kind::Int, &[arguments[0], offset]),
        }
    }

    /// A method handle's `guardWithTest` counts its own outcomes, as its bytecode is shared.
    fn profiled_boolean(&mut self, outcome: Value, counters: Value) -> Option<Value> {
        let counters = self.shared.emitter.known_object(counters)?.handle.get();
        let truth = match *object::elements::<i32>(&counters) {
            [0, 1..=i32::MAX] if self.shared.speculates => true,
            [1..=i32::MAX, 0] if self.shared.speculates => false,
            _ => return Some(outcome),
        };
        self.guard(outcome, truth, Reason::Unreached);
        Some(self.emitter().int(truth.into()))
    }

    /// Known where the asking method is inlined into one that cannot be reflection's go-between.
    fn caller_class(&mut self) -> Option<Value> {
        let caller = self.caller.as_ref()?.position.method;
        let is_plain = !caller.class.loader.is_boot() && !caller.hints.contains(Hints::LAMBDA_FORM_COMPILED);
        (is_plain && self.method.hints.contains(Hints::CALLER_SENSITIVE))
            .then(|| self.emitter().object(caller.class.mirror()))
    }

    fn test_any_class(&mut self, name: &[u8], arguments: &[Value]) -> Option<Value> {
        let function = match name {
            b"isInstance" => routines::is_instance as *const (),
            b"isAssignableFrom" => {
                self.require_non_zero(arguments[1], Reason::Delegated);
                routines::is_assignable_from as *const ()
            }
            _ => return None,
        };
        Some(self.emitter().emit_with(Op::Leaf(Leaf::pure(function)), Kind::Int, arguments, Facts::BOOLEAN))
    }

    fn check_index(&mut self, index: Value, length: Value) -> Option<Value> {
        if self.kind_of(index) != Kind::Int || !self.may_guess(Reason::Intrinsic) {
            return None;
        }
        let zero = self.emitter().int(0);
        let is_negative = self.emitter().test(Test::Less, length, zero);
        self.guard(is_negative, false, Reason::Intrinsic);
        let is_within = self.emitter().test(Test::Below, index, length);
        self.guard(is_within, true, Reason::Intrinsic);
        Some(index)
    }

    fn class_intrinsic(&mut self, name: &[u8], arguments: &[Value]) -> Option<Value> {
        let class = self.known_class(*arguments.first()?)?;
        let verdict = match name {
            b"isInstance" => {
                return Some(self.emitter().emit(Op::IsInstance(class, OnNull::False), Kind::Int, &arguments[1..]));
            }
            b"cast" if self.may_guess(Reason::Intrinsic) => {
                let is_castable = self.emitter().emit(Op::IsInstance(class, OnNull::True), Kind::Int, &arguments[1..]);
                self.guard(is_castable, true, Reason::Intrinsic);
                return Some(arguments[1]);
            }
            b"getComponentType" | b"componentType" => {
                return Some(self.emitter().object(class.component().map(|it| it.mirror()).unwrap_or_default()));
            }
            b"isAssignableFrom" => self.known_class(arguments[1])?.is_subtype_of(class),
            b"isArray" => class.is_array(),
            b"isHidden" => class.is_hidden,
            _ => return None,
        };
        Some(self.emitter().int(verdict.into()))
    }

    fn thread_intrinsic(&mut self, name: &[u8]) -> Option<Value> {
        let emitter = self.emitter();
        match name {
            b"currentThread" => Some(emitter.emit_with(
                Op::ThreadWord(Context::THREAD_OBJECT_OFFSET as u32),
                Kind::Reference,
                &[],
                Facts::NON_NULL,
            )),
            b"scopedValueCache" => {
                let continuation = emitter.emit(Op::ThreadWord(Context::CONTINUATION_OFFSET as u32), Kind::Long, &[]);
                let offset = emitter.constant(Kind::Long, Continuation::SCOPED_VALUE_CACHE_OFFSET as i64);
                let place = [emitter.null(), emitter.binary(Binary::Add, continuation, offset)];
                let access = Access { kind: Kind::Reference, place: Place::Raw, order: Order::Plain };
                Some(emitter.emit(Op::Load(access), Kind::Reference, &place))
            }
            b"onSpinWait" => Some(emitter.emit(Op::Fence(Order::Plain), Kind::Void, &[])),
            _ => None,
        }
    }

    fn number_intrinsic(&mut self, method: MethodId, arguments: &[Value]) -> Option<Value> {
        let op = match method.name.bytes() {
            _ if !method.is_static() => return None,
            b"min" => Op::Binary(Binary::Min),
            b"max" => Op::Binary(Binary::Max),
            b"multiplyHigh" => Op::Binary(Binary::MulHigh),
            b"unsignedMultiplyHigh" => Op::Binary(Binary::UnsignedMulHigh),
            b"abs" => Op::Unary(Unary::Absolute),
            b"sqrt" => Op::Unary(Unary::SquareRoot),
            b"floor" if has_rounding() => Op::Unary(Unary::Floor),
            b"ceil" if has_rounding() => Op::Unary(Unary::Ceiling),
            b"rint" if has_rounding() => Op::Unary(Unary::Nearest),
            b"fma" if has_multiply_add() => Op::MultiplyAdd,
            b"numberOfLeadingZeros" => Op::Unary(Unary::LeadingZeros),
            b"numberOfTrailingZeros" => Op::Unary(Unary::TrailingZeros),
            b"bitCount" => Op::Unary(Unary::CountOnes),
            b"reverseBytes" => Op::Unary(Unary::ReverseBytes),
            b"floatToRawIntBits" | b"intBitsToFloat" | b"doubleToRawLongBits" | b"longBitsToDouble" => {
                Op::Unary(Unary::Reinterpret)
            }
            _ => return None,
        };
        Some(self.emitter().emit(op, method.result, arguments))
    }

    fn unsafe_intrinsic(&mut self, method: MethodId, arguments: &[Value]) -> Option<Value> {
        let name = std::str::from_utf8(method.name.bytes()).ok()?;
        match name {
            "loadFence" | "storeFence" | "storeStoreFence" => {
                return Some(self.emitter().emit(Op::Fence(Order::Ordered), Kind::Void, &[]));
            }
            "fullFence" => return Some(self.emitter().emit(Op::Fence(Order::Volatile), Kind::Void, &[])),
            "allocateInstance" => {
                let is_plain = |class: &ClassId| {
                    class.is_instantiable() && class.rom().is_some() && *class != ClassId::of_mirrors()
                };
                let class = self.known_class(arguments[0]).filter(is_plain).filter(|class| class.is_initialized())?;
                return Some(self.allocate(class, None));
            }
            _ if !method.descriptor.bytes().starts_with(b"(Ljava/lang/Object;J") => return None,
            _ => {}
        }
        let (verb, kind, mode) = split_accessor(name)?;
        let order = match mode {
            "" | "Unaligned" => Order::Plain,
            "Acquire" | "Release" | "Opaque" => Order::Ordered,
            "Volatile" | "Plain" => Order::Volatile,
            _ => return None,
        };
        let is_null = self.shared.emitter.graph.bits(arguments[0]).is_some();
        let has_no_fields = is_null || self.primitive_array_class(arguments[0]).is_some();
        let access = Access { kind, place: if has_no_fields { Place::Bytes } else { Place::Raw }, order };
        let is_word = matches!(kind, Kind::Int | Kind::Long | Kind::Reference);
        let atomic = |atomic| Op::Atomic(Access { order: Order::Volatile, ..access }, atomic);
        let emitter = self.emitter();
        Some(match (verb, arguments.len()) {
            // Memory may hold any byte where a `boolean` is read.
            ("get", 2) if kind == Kind::Boolean => {
                let byte = emitter.emit(Op::Load(Access { kind: Kind::Byte, ..access }), Kind::Int, arguments);
                let is_false = emitter.is_zero(byte);
                emitter.is_zero(is_false)
            }
            ("get", 2) => emitter.emit(Op::Load(access), kind.on_stack(), arguments),
            ("put", 3) => emitter.emit(Op::Store(access), Kind::Void, arguments),
            ("getAndSet", 3) if is_word => emitter.emit(atomic(Atomic::Exchange), kind, arguments),
            ("getAndAdd", 3) if is_word => emitter.emit(atomic(Atomic::Add), kind, arguments),
            ("compareAndExchange", 4) if is_word => emitter.emit(atomic(Atomic::CompareAndExchange), kind, arguments),
            ("compareAndSet" | "weakCompareAndSet", 4) if is_word => {
                let witness = emitter.emit(atomic(Atomic::CompareAndExchange), kind, arguments);
                emitter.test(Test::Equal, witness, arguments[2])
            }
            _ => return None,
        })
    }
}

/// `getAndAddIntAcquire` to `getAndAdd`, `Int` and `Acquire`.
fn split_accessor(name: &str) -> Option<(&str, Kind, &str)> {
    use Kind::*;
    let types = [("Reference", Reference), ("Int", Int), ("Long", Long), ("Boolean", Boolean), ("Byte", Byte)];
    let mut types = types.into_iter().chain([("Short", Short), ("Char", Char), ("Float", Float), ("Double", Double)]);
    types.find_map(|(word, kind)| name.split_once(word).map(|(verb, mode)| (verb, kind, mode)))
}
