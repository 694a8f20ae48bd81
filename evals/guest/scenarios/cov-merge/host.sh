sleep 5
nfs-server run 'nohup python3 report.py </dev/null >/dev/null 2>&1 &'
