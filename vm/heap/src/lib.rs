//! Object layout and the MMTk binding.
