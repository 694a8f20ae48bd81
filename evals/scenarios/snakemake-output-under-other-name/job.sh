#!/bin/bash
export XDG_CACHE_HOME=$PWD/.cache HOME=$PWD
snakemake --profile profile > workflow.log 2>&1
