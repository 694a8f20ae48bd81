#!/bin/bash
echo "Monte Carlo on ring oscillator"
seed=0
while [ $SECONDS -lt 1500 ]; do
    seed=$((seed + 1))
    sed "s/@VT@/0.$((440 + RANDOM % 120))/" ring.cir > run.cir
    ngspice -b run.cir 2> mc.log | awk -v s=$seed '$1 == "period" {print s, $3}' >> delays.txt
done
wc -l delays.txt
