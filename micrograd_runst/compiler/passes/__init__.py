"""From a `Graph` to loops and a layout in memory. `plan.py` runs the passes in order."""
