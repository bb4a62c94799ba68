"""The engine for GPUs: all runs as one model with any activation, in torch's operators."""
