"""The mathematics, on tensors and plain functions. `probing` applies it to any model."""
