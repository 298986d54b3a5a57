//! The `invoke` natives.

pub(crate) const TABLES: &[crate::table::Table] = &[];
