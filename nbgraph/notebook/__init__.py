"""One notebook's live state: freshness, the driver and the namespace."""
