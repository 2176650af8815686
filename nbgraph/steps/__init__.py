"""The slow statements inside a body: what each takes, watching it, storing it and restoring it."""
