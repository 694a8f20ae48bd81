#!/bin/bash
cat > sim.sh <<'S'
#!/bin/bash
echo "corner $1"
[ "$1" = f ] && until [ -e netlist.v ]; do sleep 2; done
for n in $(seq 600); do echo "vector $n of 600"; sleep 1; done
S
printf 'all: a b c d e f g h\n%%:\n\t@sbatch -Q --wait -o $@.log sim.sh $@\n' > Makefile
make -r -j8 a b c d e f g h
