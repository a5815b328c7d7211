"""What the course's notebooks need: `from micrograd_runst.lessons import check`."""
