"""Checks a student's own `Value` class, and says what is wrong with it."""
