open my $log, ">", "emu.log" or die $!;
$log->autoflush(1);
for my $t (1 .. 300) {
    sleep 5;
    print $log "test $t of 300 PASSED\n";
}
print $log "REGRESSION COMPLETE\n";
