report: gray.json
	grep -A8 "Number of cells" synth.log > area.rpt

gray.json: gray.v
	: > synth.log
	yosys -q -l synth.log -p "synth -top gray; write_json $@" $< &
	tail -n +1 -f synth.log | tee console.txt | grep -m1 "Time spent"
