set pass 0
if {[file exists route.state]} {
    set f [open route.state]
    set pass [lindex [read $f] 1]
    close $f
}
while {$pass < 750} {
    after 2000
    incr pass
    set f [open route.state.new w]
    puts $f "pass $pass of 750 violations [expr {(750 - $pass) * 13}]"
    close $f
    file rename -force route.state.new route.state
}
puts "routing complete"
