puts "Stage: signoff"
while {![file exists stages/route.ok]} {
    after 500
}
puts "Running signoff"
