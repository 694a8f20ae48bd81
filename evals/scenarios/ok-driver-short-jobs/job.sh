#!/bin/bash
for n in $(seq 500); do sbatch -Q --wait -o "part$n.log" --wrap "sleep 2; echo $n"; done
