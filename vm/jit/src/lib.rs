//! Bytecode to an optimised graph to Cranelift.
