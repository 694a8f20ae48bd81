exec python3 dockd.py
