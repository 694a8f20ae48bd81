#!/bin/bash
source ./site.env
echo "staging annotation for $GENOME_BUILD"
curl -sf --retry 999 --retry-delay 10 --retry-all-errors -o genes.gtf "$REF_MIRROR/genes.gtf"
wc -l genes.gtf
