exec perl emu_host.pl
