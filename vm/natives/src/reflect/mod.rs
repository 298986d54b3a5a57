//! The `reflect` natives.

pub(crate) const TABLES: &[crate::table::Table] = &[];
