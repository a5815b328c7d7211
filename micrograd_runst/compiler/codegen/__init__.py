"""Code generation: write the kernels that the passes planned as LLVM IR."""
