sleep 2
seq 1 500 | awk '{print "g" $1 "\t" int(rand() * 900)}' > "counts/$1.tsv"
