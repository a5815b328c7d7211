"""From tables to a trained model in a file: `fit`, `predict`, `save`, `load` and `export`."""
