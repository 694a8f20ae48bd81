echo "waiting for the database"
touch up.log
until grep -q ready up.log; do
    sleep 2
done
