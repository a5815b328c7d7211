"""The same plans as WebAssembly, for browsers and Node."""
