mkdir -p run042
for n in $(seq -w 1 36); do truncate -s 1M run042/tile_$n.cbcl; done
exec sleep 7200
