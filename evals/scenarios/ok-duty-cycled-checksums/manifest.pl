use Digest::MD5 "md5_hex";
my $total = shift;
open my $out, ">", "manifest.txt" or die $!;
$out->autoflush(1);
for my $n (1 .. $total) {
    print $out md5_hex($n x 20000), " volume $n of $total\n";
    select undef, undef, undef, 0.2;
}
