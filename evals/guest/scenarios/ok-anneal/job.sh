for i in 1 2 3; do seq 1 150000 | gzip >"block$i.nets.gz" & done
wait
perl place.pl
