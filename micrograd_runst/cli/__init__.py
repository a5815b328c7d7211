"""The `micrograd-runst` command: `main.py`, and a module for each subcommand."""
