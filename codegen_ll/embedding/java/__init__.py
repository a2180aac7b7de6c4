"""Java as LLVM IR: the JDK compiles and disassembles it, and its bytecode is lowered here."""
