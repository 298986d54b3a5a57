//! The `threads` natives.

pub(crate) const TABLES: &[crate::table::Table] = &[];
