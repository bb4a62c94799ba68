"""Tensors and modules in, numbers out. Reads no file and knows no profile."""
