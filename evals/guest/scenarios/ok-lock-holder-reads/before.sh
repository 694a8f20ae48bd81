head -c 20M /dev/zero >/tmp/reads.dat
exec flock /tmp/index.lock perl -e 'open F, "/tmp/reads.dat"; select undef, undef, undef, 0.5 while sysread F, $_, 2048'
