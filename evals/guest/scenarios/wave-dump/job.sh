echo "tb_dma seed 4471"
perl sim.pl tb_dma.vcd
