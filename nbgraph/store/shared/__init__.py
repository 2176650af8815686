"""The cache that a team shares, behind the local one. docs/formats.md has its layout."""
