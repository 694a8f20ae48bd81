sleep 4
exec 3</tmp/license.lock
flock 3
echo locked
