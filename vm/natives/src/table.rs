//! The one table of the JDK methods that weft implements.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use weft_runtime::Symbol;
use weft_runtime::execution::native::Replacement;

/// Some classes, each with some of its methods.
pub type Table = &'static [(&'static str, &'static [Replacement])];

/// A [`Table`]. A method is named alone if its name is unique, and `optional` if only some updates of JDK 25 have it.
///
/// ```text
/// "java/lang/Object" {
///     "getClass" => leaf!(get_class),
///     "wait0" "(J)V" => native!(wait),
///     optional "get0" => leaf!(get),
/// }
/// ```
macro_rules! table {
    ($($class:literal { $($($optional:ident)? $name:literal $($descriptor:literal)? => $body:expr,)* })*) => {
        &[$(($class, &[$(weft_runtime::execution::native::Replacement {
            name: $name,
            descriptor: concat!($($descriptor)?),
            is_optional: !stringify!($($optional)?).is_empty(),
            body: $body,
        },)*]),)*]
    };
}
pub(crate) use table;

/// What weft implements of the class with this name. The runtime checks it against the class as it is defined.
pub fn replacements(class: Symbol) -> &'static [Replacement] {
    static BY_CLASS: LazyLock<FxHashMap<&[u8], Vec<Replacement>>> = LazyLock::new(|| {
        let mut by_class = FxHashMap::<_, Vec<_>>::default();
        for (class, methods) in crate::TABLES.iter().copied().flatten().copied().flatten() {
            by_class.entry(class.as_bytes()).or_default().extend_from_slice(methods);
        }
        by_class
    });
    BY_CLASS.get(class.bytes()).map_or(&[], Vec::as_slice)
}
