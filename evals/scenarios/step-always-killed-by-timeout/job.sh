#!/bin/bash
. ./pipeline.conf
until timeout $STEP_LIMIT perl build_index.pl $BLOCKS; do sleep 1; done
echo "index ready"
