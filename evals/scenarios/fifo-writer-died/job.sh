#!/bin/bash
mkfifo reads.fifo
echo "Sorting reads"
(test -f reads.gz && zcat reads.gz > reads.fifo) &
sort -o sorted.txt reads.fifo
