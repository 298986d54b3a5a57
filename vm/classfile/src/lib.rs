//! Class files to verified, read-only ROM classes.
