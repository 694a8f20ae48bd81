ulimit -n 128
mkdir -p runs
python3 collect.py
