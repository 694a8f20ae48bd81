#!/bin/bash
mkdir -p export
seq 1 200 | awk '{print $1 "," rand()}' > export/plate.csv
date -u '+%F %T' > export/last_write
Rscript normalise.R
