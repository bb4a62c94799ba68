"""Two measures of how non-linear a neural network is.

The names exported here are the public interface. Every submodule is internal. Each name is imported
when it is first used, since PyTorch takes seconds to load and the command's help needs none of it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
