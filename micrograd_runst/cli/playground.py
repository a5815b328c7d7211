"""`micrograd-runst playground`."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> None:
    raise ValueError("This command is not built yet.")
