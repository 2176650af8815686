"""What outlives a kernel: traces, blobs and the journal."""
