"""Planning, computing, verifying and publishing a profile's results as a whole."""
