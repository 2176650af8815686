"""Magics, cell hooks, and placing output under cells."""
