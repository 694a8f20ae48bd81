mkdir -p archive
for n in 1 2 3 4; do truncate -s 10M archive/shard-$n.tar; done
exec sleep 7200
