#!/bin/bash
echo "building manifest"
perl manifest.pl 1500 &
main=$!
bash pace.sh $main 2 8 &
wait $main
