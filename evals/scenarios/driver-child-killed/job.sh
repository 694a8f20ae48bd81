#!/bin/bash
child=$(setsid -w sbatch --parsable -J extract -o extract.log --wrap 'sleep 2; scancel $SLURM_JOB_ID; sleep 60; touch extract.done')
echo "Submitted batch job $child"
until [ -e extract.done ]; do sleep 3; done
