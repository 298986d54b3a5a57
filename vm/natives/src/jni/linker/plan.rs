//! Where each primitive of a call goes, read from the JDK's `VMStorage` records.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use weft_runtime::{Class, Kind, Ref, known_field, object};

use crate::jni::abi::Results;

const ABI: &str = "jdk/internal/foreign/abi/ABIDescriptor";
const STORAGE: &str = "jdk/internal/foreign/abi/VMStorage";
const METHOD_TYPE: &str = "java/lang/invoke/MethodType";

/// A register, by its position among those of its sort that carry arguments, or results.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Register {
    Integer(u8),
    Float(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Register(Register),
    /// A word's index.
    Stack(u16),
    /// The function to call.
    Target,
    /// The address through which Java passes a result that takes several registers.
    ReturnBuffer,
    /// The address at which to leave `errno`.
    CapturedState,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Plan {
    /// A reference stands for two parameters: an array or null, and an offset from it.
    pub arguments: Box<[(Kind, Place)]>,
    pub stack_words: usize,
    /// With more than one, they go through the return buffer.
    pub results: Box<[Register]>,
    pub result_kind: Kind,
    /// The function is short and calls no Java, so collections wait for it.
    pub is_critical: bool,
}

impl Plan {
    /// `arguments` and `results` are arrays of `VMStorage`. Programs have few signatures, so equal plans are one, and
    /// are never freed.
    pub fn of(method_type: Ref, abi: Ref, arguments: Ref, results: Ref, is_critical: bool) -> &'static Plan {
        static PLANS: LazyLock<Mutex<FxHashSet<&'static Plan>>> = LazyLock::new(Mutex::default);
        let kind = |mirror| Class::from_mirror(mirror).kind();
        let kinds = items(known_field!(Ref, METHOD_TYPE, "ptypes").get(method_type)).map(kind);
        let stored = kinds.zip(items(arguments)).filter(|(_, storage)| !storage.is_null());
        let arguments: Box<[_]> = stored.map(|(kind, storage)| (kind, Place::of(abi, storage))).collect();
        let words =
            |&(_, place): &(Kind, Place)| if let Place::Stack(word) = place { usize::from(word) + 1 } else { 0 };
        let outputs = known_field!(Ref, ABI, "outputStorage").get(abi);
        let plan = Plan {
            stack_words: arguments.iter().map(words).max().unwrap_or(0),
            arguments,
            results: items(results).map(|it| Register::of(outputs, it).expect("C returns in registers")).collect(),
            result_kind: kind(known_field!(Ref, METHOD_TYPE, "rtype").get(method_type)),
            is_critical,
        };
        let mut plans = PLANS.lock();
        let shared = plans.get(&plan).copied().unwrap_or_else(|| Box::leak(Box::new(plan)));
        plans.insert(shared);
        shared
    }

    /// Each result register with the index of its word in the return buffer, where a float register takes two.
    pub fn buffered_results(&self) -> impl Iterator<Item = (Register, usize)> {
        self.results.iter().scan(0, |next, &register| {
            let words = if let Register::Float(_) = register { 2 } else { 1 };
            Some((register, std::mem::replace(next, *next + words)))
        })
    }
}

fn items(array: Ref) -> impl Iterator<Item = Ref> {
    (0..object::length(array)).map(move |index| object::element(array, index))
}

/// A `VMStorage`'s sort, and its register number or stack offset.
fn read(storage: Ref) -> (i8, i32) {
    (known_field!(i8, STORAGE, "type").get(storage), known_field!(i32, STORAGE, "indexOrOffset").get(storage))
}

impl Register {
    /// `lists` has the ABI's integer registers and then its float registers, each in the order in which C fills them.
    fn of(lists: Ref, storage: Ref) -> Option<Self> {
        let sorts: [fn(u8) -> Self; 2] = [Self::Integer, Self::Float];
        let position = |list| items(list).position(|register| read(register) == read(storage));
        items(lists).zip(sorts).find_map(|(list, sort)| Some(sort(position(list)? as u8)))
    }

    #[inline]
    pub fn get(self, integers: &[u64], floats: &[f64]) -> u64 {
        match self {
            Self::Integer(index) => integers[usize::from(index)],
            Self::Float(index) => floats[usize::from(index)].to_bits(),
        }
    }

    #[inline]
    pub fn set(self, integers: &mut [u64], floats: &mut [f64], bits: u64) {
        match self {
            Self::Integer(index) => integers[usize::from(index)] = bits,
            Self::Float(index) => floats[usize::from(index)] = f64::from_bits(bits),
        }
    }

    #[inline]
    pub fn result(self, results: &Results) -> u64 {
        self.get(&results.integers, &results.floats)
    }
}

impl Place {
    fn of(abi: Ref, storage: Ref) -> Self {
        let placeholders = [
            (known_field!(Ref, ABI, "targetAddrStorage"), Self::Target),
            (known_field!(Ref, ABI, "retBufAddrStorage"), Self::ReturnBuffer),
            (known_field!(Ref, ABI, "capturedStateStorage"), Self::CapturedState),
        ];
        let placeholder = placeholders.iter().find(|(field, _)| read(field.get(abi)) == read(storage));
        let register = || Register::of(known_field!(Ref, ABI, "inputStorage").get(abi), storage).map(Self::Register);
        // On Linux, each argument on the stack starts a word.
        placeholder.map(|&(_, place)| place).or_else(register).unwrap_or(Self::Stack((read(storage).1 / 8) as u16))
    }
}
