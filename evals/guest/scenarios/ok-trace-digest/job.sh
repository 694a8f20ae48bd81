python3 digest.py
