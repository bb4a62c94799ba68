"""Profiles, devices, tasks, the result store, executors and running notebooks."""
