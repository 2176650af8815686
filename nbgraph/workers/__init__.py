"""Running one attempt and capturing its output."""
