"""A node's past results: their values, a table of them, and what differs between two."""
