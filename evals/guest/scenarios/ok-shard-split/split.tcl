proc main {} {
    for {set s 0} {$s < 440} {incr s} {set out($s) [open shards/part_$s.tsv w]}
    set end [expr {[clock seconds] + 1800}]
    for {set n 1} {[clock seconds] < $end} {incr n} {
        set key $n
        for {set r 0} {$r < 3000} {incr r} {set key [expr {($key * 48271) % 2147483647}]}
        set f $out([expr {$key % 440}])
        puts $f "$n\t$key"
        flush $f
        if {$n % 100 == 0} {puts "$n records"; flush stdout}
    }
    foreach s [array names out] {close $out($s)}
}
main
