//! The `stacks` natives.

pub(crate) const TABLES: &[crate::table::Table] = &[];
