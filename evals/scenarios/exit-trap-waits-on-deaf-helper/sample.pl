$| = 1;
while (1) {
    open my $f, "<", "/proc/loadavg";
    print time, ",", (split " ", <$f>)[0], "\n";
    sleep 5;
}
