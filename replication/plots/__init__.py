"""DataFrame in, Figure out. Computes no measurement.

A lesson reaches each module as an attribute, which is imported when it is first used.
"""

import pkgutil

import lazy_loader

_COLOURS = ["BLUE", "GREEN", "GREY", "LIGHT_GREY", "ORANGE", "SERIES", "SKY"]

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    {module.name for module in pkgutil.iter_modules(__path__)},
    {"style": [*_COLOURS, "TEXT_WIDTH", "panels"]},
)
