#!/bin/bash
mkfifo answers
perl -e 'delete @ENV{grep /^SLURM_(?!CONF)/, keys %ENV}; print "converting\n"; system("srun", "-w", "node2", "sh", "-c", "cat answers")'
