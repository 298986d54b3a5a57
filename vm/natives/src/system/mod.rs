//! Objects, arrays, `Unsafe`, references, properties and the process.
//!
//! | Module | Job |
//! |---|---|
//! | `objects` | what every object can do, and interning |
//! | `arrays` | `System.arraycopy` |
//! | `math` | the bits of floats, and some of `Math` |
//! | `references` | `java.lang.ref` |
//! | `access` | `Unsafe`: single values, plain and atomic |
//! | `memory` | `Unsafe`: blocks of memory, and closing a shared arena |
//! | `layout` | `Unsafe`: offsets, and instances with no constructor |
//! | `process` | clocks, standard streams, the heap's size, and exit |
//! | `properties` | the VM's system properties and arguments |
//! | `features` | what the JDK may ask whether this VM has |

mod access;
mod arrays;
mod features;
mod layout;
mod math;
mod memory;
mod objects;
mod process;
mod properties;
mod references;

pub(crate) use references::references_pending;
use weft_runtime::Context;

use crate::table::Table;

pub(crate) const TABLES: &[Table] = &[
    access::TABLE,
    arrays::TABLE,
    features::TABLE,
    layout::TABLE,
    math::TABLE,
    memory::TABLE,
    objects::TABLE,
    process::TABLE,
    properties::TABLE,
    references::TABLE,
];

/// For a method that sets up something that weft has no need of.
fn nothing(_: &mut Context) {}
