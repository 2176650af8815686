"""Effects and approvals: what the journal, and not the cache, decides."""
