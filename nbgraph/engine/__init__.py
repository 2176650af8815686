"""One run: check, look up, hold, attempt, commit. Also control flow and effects."""
