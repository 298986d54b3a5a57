//! The JDK's own reader of `lib/modules` shares the VM's mapping of it.

use weft_runtime::{Context, Local, Result, leaf, native, string, vm};

use super::objects::new_direct_buffer;
use crate::table::{Table, table};

pub(super) const TABLE: Table = table! {
    "jdk/internal/jimage/NativeImageBuffer" {
        // It only loads libjimage.
        "<clinit>" => leaf!(|_: &mut Context| ()),
        "getNativeMap" => native!(mapping),
    }
};

/// Null for any other image, which the JDK then maps itself. It never writes to the buffer.
fn mapping(cx: &mut Context, path: Local) -> Result<Local> {
    if path.is_null() || vm().options.jdk.join("lib/modules").as_os_str() != string::to_rust(path).as_str() {
        return Ok(Local::NULL);
    }
    let image = vm().boot_path.image_bytes();
    new_direct_buffer(cx, image.as_ptr().cast_mut().cast(), image.len() as i64)
}
