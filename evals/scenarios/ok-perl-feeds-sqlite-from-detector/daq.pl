use IO::Socket::INET;
my $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:7433", Listen => 1, ReuseAddr => 1) or die $!;
my $c = $s->accept;
for my $n (1 .. 1500) { printf $c "%d %d\n", $n, 4000 + rand 300; sleep 1 }
