ulimit -n 512
mkdir -p shards
tclsh split.tcl
