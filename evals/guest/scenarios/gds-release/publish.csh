source site.csh
echo "publishing $PROJECT"
cp out/top.gds release/top.gds
sha256sum release/top.gds > release/SUMS
