exec flock /tmp/license.lock sleep 3000
