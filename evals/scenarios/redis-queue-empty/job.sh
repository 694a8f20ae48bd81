#!/bin/bash
echo "Fetching a work item"
item=$(redis-cli -h node1 -p 6399 blpop work 0)
echo "Got $item"
