"""The engine for CPUs: loops that Numba compiles, with BLAS for the matrix products.

Read `passes.py` first. Importing any module here imports Numba, so only training does.
"""
