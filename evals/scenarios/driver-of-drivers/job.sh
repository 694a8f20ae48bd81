#!/bin/bash
sbatch --wait -J block -o block.log --wrap 'sbatch --wait --hold -J route -o route.log --wrap "echo routing"'
