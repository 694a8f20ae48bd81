#!/bin/bash
sbatch --wait --begin=now+1hour --wrap 'echo nightly'
