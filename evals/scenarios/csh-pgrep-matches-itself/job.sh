#!/bin/tcsh -f
perl rcx_core.pl top >& rcx.log &
echo "extraction launched"
tcsh -f wait_for.csh rcx_core
wc -l top.spef
