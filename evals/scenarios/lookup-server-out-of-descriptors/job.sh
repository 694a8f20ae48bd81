#!/bin/bash
ulimit -n 128
perl taxd.pl 7420 &
sleep 2
python3 -u classify.py
kill %1
