tcsh -f run_drc.csh
