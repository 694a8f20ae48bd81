#!/bin/bash
for corner in ss ff; do
  sbatch -J $corner -o $corner.log --wrap 'for n in $(seq 600); do echo "path $n of 600"; sleep 1; done'
done
sleep 2
python3 -c 'import json; json.load(open("corners.json"))'
