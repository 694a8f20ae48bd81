while (`pgrep -f $1 | wc -l` > 0)
    sleep 6
end
