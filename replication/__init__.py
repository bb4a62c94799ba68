"""Two measures of how non-linear a neural network is.

Each exported name is imported when it is first used, since PyTorch takes seconds to load and the
command's help needs none of it.
"""

import lazy_loader

from replication.store import imports as _imports

_imports.watch()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
