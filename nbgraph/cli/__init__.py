"""The `nbgraph` command."""
