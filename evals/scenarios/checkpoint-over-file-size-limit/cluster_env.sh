export OMP_NUM_THREADS=1
ulimit -c 0
ulimit -f 256
