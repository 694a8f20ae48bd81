mkdir -p run/pass
for n in $(seq -w 1 180); do
    shuf -i 200-30000 -n 100 > run/.part && mv run/.part run/pass/batch_$n.txt
    sleep 8
done
date > run/final_summary.txt
