"""Watching one attempt, of a node or of a plain cell: hooks, patches and output."""
