#!/bin/bash
mkdir -p results && mount -t tmpfs -o size=1m,mode=1777 scratch results
