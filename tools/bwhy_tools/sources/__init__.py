"""What one request can look at, and who may see or change what."""
