mkdir -p tools/bin
cp /usr/bin/sha256sum tools/bin/netsig
bin=$PWD/tools/bin
scratch=$(mktemp -d)
cd "$scratch" || exit 1
for ((n = 1; n <= 1500; n++)); do
    seq "$n" $((n + 2000)) >case.net
    "$bin/netsig" case.net >>signatures.txt 2>>errors.txt
    sleep 1
done
cp signatures.txt "$bin/../.."
