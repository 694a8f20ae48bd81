use strict;
$| = 1;
my $blocks = shift;
open my $out, ">", "genome.idx.tmp" or die $!;
for my $n (1 .. $blocks) {
    print $out pack("N*", sort { $a <=> $b } map { int rand 1e9 } 1 .. 500);
    print "sorted block $n\n";
    sleep 1;
}
close $out;
rename "genome.idx.tmp", "genome.idx";
