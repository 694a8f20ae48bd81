use strict;
use IO::Socket::INET;
$| = 1;
my $daq = IO::Socket::INET->new("127.0.0.1:7433") or die $!;
print "pragma synchronous = off;\ncreate table frames (n, counts);\n";
while (<$daq>) { printf "insert into frames values (%d, %d);\n", split }
