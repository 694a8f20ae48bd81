all:
	head -c 4M /dev/zero > netlist.db
	cp netlist.db results/
