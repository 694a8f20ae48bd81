use strict;
use IO::Socket::INET;
my $srv = IO::Socket::INET->new(LocalAddr => "127.0.0.1", LocalPort => shift, Listen => 16, ReuseAddr => 1) or die $!;
my @served;
while (1) {
    my $c = $srv->accept or do { sleep 1; next };
    chomp(my $acc = <$c>);
    print $c unpack("%16C*", $acc), "\n";
    push @served, [$c, $acc, time];
}
