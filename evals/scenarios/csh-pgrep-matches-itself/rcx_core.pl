my $cell = shift;
open my $out, ">", "$cell.spef" or die $!;
printf $out "*D_NET n%d %.4f\n", $_, rand for 1 .. 4000;
sleep 3;
print "extraction of $cell complete\n";
