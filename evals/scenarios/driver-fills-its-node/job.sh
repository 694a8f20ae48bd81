#!/bin/bash
sbatch --wait --nodelist=node1 --cpus-per-task=16 -J solve -o solve.log --wrap 'echo solving'
