use strict; use IO::Handle;
open my $w, '>', $ARGV[0] or die "$ARGV[0]: $!";
print $w "\$timescale 1ns \$end\n\$var reg 32 a addr \$end\n\$enddefinitions \$end\n";
my ($t, $addr) = (0, 4471);
for my $frame (1 .. 6000) {
    for (1 .. 300) {
        $addr = ($addr * 69069 + 1) & 0xffffffff;
        printf $w "#%d\nb%b a\n", $t += 5, $addr;
    }
    $w->flush; $w->sync;
    select undef, undef, undef, 0.3;
}
close $w or die "close: $!";
