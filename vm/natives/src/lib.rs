//! JVM_* entry points, JNI, and the JDK methods that weft replaces.
