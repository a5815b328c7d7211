"""From a `Graph` to loops and a layout in memory. `program.py` runs the passes in order."""
