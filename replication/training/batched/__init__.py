"""The engine for GPUs and for any activation: all runs as one model, in torch's operators."""
