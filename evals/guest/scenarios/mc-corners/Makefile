corners: ss.rpt tt.rpt ff.rpt

%.rpt:
	tclsh mc.tcl $* > $@
