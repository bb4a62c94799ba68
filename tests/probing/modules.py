"""A module that is written in one line."""

from torch import nn


class Custom(nn.Module):
    """Its forward pass is `steps(self, x)`, and the keywords are its attributes."""

    def __init__(self, steps, **attributes):
        super().__init__()
        self.steps = steps
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, x):
        return self.steps(self, x)


def function(f):
    return Custom(lambda _, x: f(x))
