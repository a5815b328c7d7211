"""From tables of data to a trained model in a file: `fit`, `predict`, `save` and `load`."""
