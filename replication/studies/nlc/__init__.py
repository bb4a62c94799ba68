"""Philipp and Carbonell's experiments."""
