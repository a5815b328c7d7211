"""From a Python function to a `Graph` of scalar operations."""
