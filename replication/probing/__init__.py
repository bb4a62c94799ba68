"""Getting at any model: its copy, its inputs and its activations. `metrics` has the formulas."""
