"""The parts of demos/site.py."""
