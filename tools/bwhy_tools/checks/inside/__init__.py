"""What a running job waits for, and whether it moves, from what the inspector saw."""
