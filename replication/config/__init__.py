"""Profiles, settings, and where the project keeps its files."""
