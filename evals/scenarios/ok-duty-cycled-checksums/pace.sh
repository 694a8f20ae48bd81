while sleep "$2" && kill -STOP "$1" 2> /dev/null; do
    sleep "$3"
    kill -CONT "$1"
done
