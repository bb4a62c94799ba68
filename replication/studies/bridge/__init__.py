"""Our own experiments, which set the two measures side by side."""
