exec perl daq.pl
