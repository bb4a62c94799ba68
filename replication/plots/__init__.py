"""DataFrame in, Figure out. Computes no measurement."""
