"""What the pictures find out about a graph: paths, causes, and the workings of other classes."""
