"""What `Value` and the ops are built on: plain numbers, modes, and ways to look at a graph."""
