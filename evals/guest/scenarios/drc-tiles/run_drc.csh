mkdir -p tiles
@ n = 0
while ($n < 3000)
    @ slot = $n % 16
    seq $n 7 200000 | gzip -1 > tiles/t$slot.gz
    echo "tile ${n}: `gzip -dc tiles/t$slot.gz | grep -c 999` markers"
    sleep 0.5
    @ n++
end
