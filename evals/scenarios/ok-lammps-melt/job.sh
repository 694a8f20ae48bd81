#!/bin/bash
mpirun --oversubscribe --bind-to none -np 2 lmp -in in.melt
