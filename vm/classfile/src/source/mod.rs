//! Where the boot loader finds class files.

mod image;
mod search_path;

pub use image::{ImageClass, ImageError, RuntimeImage};
pub use search_path::{FoundClass, SearchPath};
