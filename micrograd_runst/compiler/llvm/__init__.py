"""Tools to write LLVM IR, and to turn it into machine code. They know nothing of graphs."""
