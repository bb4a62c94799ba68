"""Published values, and the rules that judge ours against them.

A lesson reaches each module as an attribute, which is imported when it is first used.
"""

import pkgutil

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__, {module.name for module in pkgutil.iter_modules(__path__)}
)
