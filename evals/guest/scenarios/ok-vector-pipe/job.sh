set -o pipefail
seq 1 900000000 | sed 's/^/vec_/' | python3 grade.py | gzip >graded.tsv.gz
