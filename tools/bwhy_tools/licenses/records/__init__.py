"""What a license server keeps in files: its logs, and its options."""
