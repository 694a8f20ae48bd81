#!/bin/tcsh -f
set corners = (tt_1p20v_25c ss_1p08v_125c ff_1p32v_m40c ff_1p32v_125c)
set i = 1
echo "sweeping $#corners corners"
while ($i <= $#corners)
    set c = $corners[$i]
    sleep 3
    if (! -e libs/$c.lib) then
        echo "$c skipped" >> sweep.log
        continue
    endif
    grep -c cell libs/$c.lib > $c.rpt
    echo "$c ok" >> sweep.log
    @ i++
end
echo "sweep complete"
