"""Finding the first cause of a failure in a log of any program."""
