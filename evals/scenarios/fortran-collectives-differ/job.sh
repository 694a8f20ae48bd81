#!/bin/bash
mpif90 -g -o heat heat.f90 && mpirun --oversubscribe --bind-to none -np 2 ./heat
