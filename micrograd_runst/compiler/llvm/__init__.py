"""From loops to LLVM IR, and from that to machine code."""
