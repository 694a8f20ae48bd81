mkdir -p mirror && seq 1 20000 > mirror/genes.gtf
exec python3 -m http.server 8701 --bind 127.0.0.1 --directory mirror
