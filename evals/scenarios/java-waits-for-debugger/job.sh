#!/bin/bash
. ./lab_profile.sh
mkdir -p logs
echo "marking duplicates"
java Dedup.java > logs/dedup.log 2>&1
echo "done"
