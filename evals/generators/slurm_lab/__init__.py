"""Real jobs with real faults, for a Slurm test cluster such as the one in .ci/with-slurm."""
