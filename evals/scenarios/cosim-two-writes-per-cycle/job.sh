#!/bin/bash
gcc -g -O1 -o cosim cosim.c || exit 1
python3 iss.py &
sleep 2
./cosim 2000000
