"""What can be seen on an execution host."""
