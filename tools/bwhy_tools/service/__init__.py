"""One function for each use case. The command line and the server call these."""
