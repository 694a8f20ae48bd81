"""What is known of jobs, hosts and licenses, in no one scheduler's words. None means unknown."""
