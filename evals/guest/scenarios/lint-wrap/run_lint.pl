use strict; use IPC::Open3; use Symbol 'gensym';
my $err = gensym;
my $pid = open3(my $in, my $out, $err, 'tclsh', 'lint.tcl', 'soc_top');
close $in;
my @summary = <$out>;
my @warnings = <$err>;
waitpid $pid, 0;
print @summary, scalar(@warnings), " warnings\n";
