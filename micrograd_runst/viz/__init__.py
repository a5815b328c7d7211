"""Pictures, pages and explanations of a graph. None of them changes a `data` or a `grad`."""
