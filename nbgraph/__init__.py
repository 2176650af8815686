"""Notebook cells as an incremental, cached graph."""
