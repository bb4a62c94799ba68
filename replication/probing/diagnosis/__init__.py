"""Why a network will not train. `tracing` measures its steps, `sharpness` and `signal` find the
faults among them, and `report` makes the table."""
