yes 'cell (NAND2_X1) { area : 0.798; cell_leakage_power : 17.39; }' | head -c 24M >stdcells.lib
python3 scan.py stdcells.lib
