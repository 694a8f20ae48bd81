#!/bin/bash
python3 -u assemble.py &
main=$!
bash guard.sh $main 4000 &
wait $main
