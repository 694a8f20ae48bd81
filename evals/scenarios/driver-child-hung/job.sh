#!/bin/bash
mkfifo reads.fq
child=$(sbatch --parsable -J align -o align.log --wrap 'echo aligning; gzip < reads.fq > aligned.bam')
while [ -n "$(squeue -h -j "$child")" ]; do sleep 10; done
