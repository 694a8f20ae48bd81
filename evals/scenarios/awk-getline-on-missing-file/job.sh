#!/bin/bash
echo "filtering calls to the panel"
awk -v list=panel/cardio.txt -f keep.awk calls.tsv > kept.tsv
wc -l kept.tsv
