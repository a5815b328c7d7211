"""From scalar code to vector machine code, one stage a file. See docs/compiler.md."""
