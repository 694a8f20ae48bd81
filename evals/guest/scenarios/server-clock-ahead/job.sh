sleep 4
echo "waiting for routing"
echo started >place.status
until [ -e route.done ]; do sleep 3; done
