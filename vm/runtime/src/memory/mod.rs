//! Objects and metadata, as Rust reaches them.
//!
//! | Module | Job |
//! |---|---|
//! | `arena` | metadata with 32-bit addresses |
//! | `handle` | references that survive a collection |
//! | `local_frames` | the frames in which C code holds handles |
//! | `known` | the JDK's classes, fields and methods that weft names |
//! | `object` | allocation, fields and array elements |
//! | `string` | `java.lang.String`, and interning |
//! | `truncated` | accesses to a mapped file beyond its end |
//! | `roots` | the runtime as the collector sees it |

pub mod arena;
pub mod handle;
pub mod known;
pub mod local_frames;
pub mod object;
pub(crate) mod roots;
pub mod string;
pub mod truncated;
