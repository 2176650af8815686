"""Digesting, saving and restoring Python objects."""
