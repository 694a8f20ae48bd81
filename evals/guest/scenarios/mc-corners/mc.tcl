set derate [dict get {ss 1.12 tt 1.0 ff 0.9} [lindex $argv 0]]
proc batch {derate} {
    set worst 0
    for {set i 0} {$i < 5000} {incr i} {
        set delay [expr {$derate * (1 + 0.05 * sqrt(-2 * log(rand())) * cos(6.2832 * rand()))}]
        if {$delay > $worst} {set worst $delay}
    }
    return $worst
}
for {set b 0} {$b < 1000000} {incr b} {
    puts "batch $b worst [batch $derate]"
    flush stdout
}
