python3 merge.py
