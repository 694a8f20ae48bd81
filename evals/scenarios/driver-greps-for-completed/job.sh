#!/bin/bash
id=$(sbatch --parsable --mem=50M -o big.log --wrap 'python3 -c "import time; x = b\"x\" * 400_000_000; time.sleep(60)"')
until [ "$(squeue -h -t all -j $id -o %T)" = COMPLETED ]; do echo "$(date +%T) still waiting"; sleep 5; done
