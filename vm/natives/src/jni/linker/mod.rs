//! The downcalls and upcalls of `java.lang.foreign`.
//!
//! The JDK knows C's calling convention. It breaks each call down into primitives, and says in which register or stack
//! word each one goes. What is left is to move them.
//!
//! | Module | Job |
//! |---|---|
//! | `plan` | where each primitive of a call goes |
//! | `downcall` | calls from Java to C |
//! | `upcall` | calls from C to Java |
//! | `thunks` | the addresses that C calls |

mod downcall;
mod plan;
mod thunks;
mod upcall;

use weft_runtime::{Context, leaf};

pub(crate) use self::downcall::downcall;
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "jdk/internal/vm/ForeignLinkerSupport" {
        "isSupported0" => leaf!(|_: &mut Context| true),
    }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        "registerNatives" => leaf!(|_: &mut Context| ()),
        "makeDowncallStub" => leaf!(downcall::prepare),
        // A plan is shared, and stays.
        "freeDowncallStub0" => leaf!(|_: &mut Context| true),
    }
    "jdk/internal/foreign/abi/UpcallLinker" {
        "registerNatives" => leaf!(|_: &mut Context| ()),
        "makeUpcallStub" => leaf!(upcall::prepare),
    }
    "jdk/internal/foreign/abi/UpcallStubs" {
        "registerNatives" => leaf!(|_: &mut Context| ()),
        "freeUpcallStub0" => leaf!(upcall::free),
    }
};
