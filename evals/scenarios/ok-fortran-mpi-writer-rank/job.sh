#!/bin/bash
mpif90 -g -o assim assim.f90 || exit 1
echo "assimilation window open"
mpirun --oversubscribe --bind-to none --mca btl self,vader -np 2 ./assim
