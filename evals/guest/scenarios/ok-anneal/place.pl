use strict; $| = 1;
my @x = map { rand 1000 } 0 .. 999;
my ($end, $pass) = (time + 1800, 0);
while (time < $end) {
    my $moved = 0;
    for (1 .. 50000) {
        my $i = 1 + int rand 998;
        my $to = $x[$i] + rand(20) - 10;
        my $mid = ($x[$i - 1] + $x[$i + 1]) / 2;
        if (abs($to - $mid) < abs($x[$i] - $mid) + rand 2) { $x[$i] = $to; $moved++ }
    }
    printf "pass %d: %d moves accepted\n", ++$pass, $moved;
}
