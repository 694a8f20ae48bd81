#!/bin/bash
redis-server ./primary.conf &
redis-server ./replica.conf &
sleep 3
export REDISCLI_AUTH=$(awk '$1 == "requirepass" {print $2}' primary.conf)
echo "merging coverage bins"
{
    for n in $(seq 1 300); do echo "HINCRBY cov bin$n $((n % 7))"; done
    echo "WAIT 1 0"
} | redis-cli -p 6421 > merge.out
echo "merged"
kill %1 %2
