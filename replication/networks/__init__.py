"""Activations, architectures, their sampler, the fully connected network and the model zoo."""
