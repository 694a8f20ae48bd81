#!/bin/bash
sbatch -Q --wait -o lint.log --wrap 'exit 1' || true
sleep 900
echo done
