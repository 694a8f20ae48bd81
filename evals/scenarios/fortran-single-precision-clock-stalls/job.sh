#!/bin/bash
gfortran -g -O1 -o orbit orbit.f90 && ./orbit
