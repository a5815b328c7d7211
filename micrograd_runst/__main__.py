"""`python -m micrograd_runst` is the `micrograd-runst` command."""

from .cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
