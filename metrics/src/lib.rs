//! Per-carrier recorders, merged on scrape.
