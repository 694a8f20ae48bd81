summary.txt:
	tail -n +1 -f emu.log | grep -m1 "REGRESSION COMPLETE"
	grep -c PASSED emu.log > $@
