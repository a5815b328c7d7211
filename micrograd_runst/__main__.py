"""`python -m micrograd_runst` is the `micrograd-runst` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
