exec 3>/tmp/index.lock
flock 3
echo indexed
