"""The engine for CPUs: loops that Numba compiles, an epoch in one call.

Read `passes.py` first. Importing any module here imports Numba, so only training does.
"""
