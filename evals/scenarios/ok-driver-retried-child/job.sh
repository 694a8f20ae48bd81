#!/bin/bash
sbatch --wait -J extract -o extract.log --wrap 'exit 3' ||
  sbatch --wait -J extract -o extract.log --wrap 'for n in $(seq 600); do echo "net $n of 600"; sleep 1; done'
