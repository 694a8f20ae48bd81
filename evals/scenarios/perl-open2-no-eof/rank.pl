use IPC::Open2;
$| = 1;
print "Ranking cells\n";
open2(my $from, my $to, "sort", "-n");
print $to "$_\n" for 1 .. 100;
print while <$from>;
