#!/bin/bash
STAGE_MBPS=${STAGE_MBPS:-2}
echo "staging training shards"
rsync -r --bwlimit=$STAGE_MBPS archive/ local/
sha256sum local/*.tar
