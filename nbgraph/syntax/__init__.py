"""What text means: the `%%node` line, and a body's names and digest."""
