#!/bin/bash
mpicc -g -o scan main.c worker.c || exit 1
mpirun --oversubscribe --bind-to none --mca btl self,vader -np 2 ./scan
