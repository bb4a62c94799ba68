"""Families of networks: functions `(rng, input_shape, classes) -> nn.Module`."""
