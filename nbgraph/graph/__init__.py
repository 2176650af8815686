"""What was declared: cells, nodes, options and edges."""
