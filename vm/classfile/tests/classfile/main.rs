//! Tests against the JDK in `JAVA_HOME`, and against class files made by hand.

mod archive;
mod assembler;
mod cost;
mod damage;
mod format;
mod jdk;
mod reference_maps;
mod sources;
mod verifier;
