"""What the still pictures share: their look, their boxes, and the way to Graphviz."""
