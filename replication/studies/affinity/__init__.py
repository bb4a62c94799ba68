"""Bouniot et al.'s experiments."""
