//! The `system` natives.

pub(crate) const TABLES: &[crate::table::Table] = &[];

pub(crate) fn references_pending() {}
