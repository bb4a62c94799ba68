"""Training on a shared GPU: one Triton thread block takes one run through a whole epoch.

The batched engine gives the whole card to one search, whose products are too small to fill it.
Here a search takes a few multiprocessors, and many searches run side by side.
"""
