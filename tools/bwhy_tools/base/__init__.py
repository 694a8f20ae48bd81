"""What every layer uses: errors, wording, settings, concurrency and files."""
