//! Objects and metadata, as Rust reaches them.
//!
//! | Module | Job |
//! |---|---|
//! | `arena` | metadata with 32-bit addresses |
//! | `pool` | blocks of the arena, and of compiled code |
//! | `store` | metadata that is freed all at once |
//! | `handle` | references that survive a collection |
//! | `local_frames` | the frames in which C code holds handles |
//! | `known` | the JDK's classes, fields and methods that weft names |
//! | `object` | allocation, fields and array elements |
//! | `blocks` | copying and filling memory without tearing an element |
//! | `string` | `java.lang.String`, and interning |
//! | `truncated` | accesses to a mapped file beyond its end |
//! | `soft` | when a soft reference is stale |
//! | `exhaustion` | what the options ask for when memory runs out |
//! | `roots` | the runtime as the collector sees it |

pub mod arena;
pub mod blocks;
pub(crate) mod exhaustion;
pub mod handle;
pub mod known;
pub mod local_frames;
pub mod object;
pub mod pool;
pub(crate) mod roots;
mod soft;
pub mod store;
pub mod string;
pub mod truncated;
