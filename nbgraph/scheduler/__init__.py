"""What to do next, without I/O."""
