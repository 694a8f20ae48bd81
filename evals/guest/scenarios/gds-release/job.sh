mkdir -p out release
seq 1 5000 >release/top.gds
seq 1 6000 >out/top.gds
python3 flow.py
