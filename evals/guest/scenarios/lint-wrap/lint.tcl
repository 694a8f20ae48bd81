set top [lindex $argv 0]
for {set i 0} {$i < 6000} {incr i} {
    if {$i % 2} {puts stderr "W164 $top/u_core/u_lane$i: width mismatch on port din (32 vs 31)"}
}
puts "$top: 6000 instances checked"
