#!/bin/bash
set -e
perl sample.pl > node_load.csv &
sampler=$!
cleanup() {
    kill -INT $sampler
    wait $sampler
    gzip -f node_load.csv
}
trap cleanup EXIT
echo "solving wing case"
sleep 1
python3 solve.py meshes/wing_fine.msh > solver.log 2>&1
echo "solved"
