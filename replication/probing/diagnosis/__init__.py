"""Why a network will not train: `tracing` measures its steps, and `findings` reads them."""
