set lib [lindex $argv 0]
puts "opening library $lib"
while {[catch {open $lib/.lck {WRONLY CREAT EXCL}} lock]} {
    puts "library in use, waiting"
    after 10000
}
set f [open $lib/cells.lst]
puts "compiled [llength [read $f]] cells"
close $lock
file delete $lib/.lck
