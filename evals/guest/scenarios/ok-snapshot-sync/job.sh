src=$(mktemp -d)
mkdir -p snapshots
for b in cpu gpu noc ddr; do
    head -c 6M /dev/zero | tr '\0' x >"$src/$b.db"
done
n=0
while ((SECONDS < 1800)); do
    dest=snapshots/s$((n % 3))
    rsync -rIW --fsync "$src/" "$dest/" || exit 1
    for f in "$dest"/*.db; do
        dd if="$f" bs=1M iflag=direct status=none | cmp - "$src/${f##*/}" || exit 1
    done
    echo "snapshot $((n++)) verified"
done
rm -r "$src"
