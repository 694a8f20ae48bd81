#!/bin/bash
sbatch --dependency=afterany:$SLURM_JOB_ID -J part2 -o part2.log --wrap 'echo going on'
for step in $(seq 600); do echo "step $step of 600"; sleep 1; done
