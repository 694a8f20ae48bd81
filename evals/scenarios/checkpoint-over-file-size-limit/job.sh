#!/bin/bash
source ./cluster_env.sh
until python3 -u train.py 2>> train.err; do sleep 5; done
