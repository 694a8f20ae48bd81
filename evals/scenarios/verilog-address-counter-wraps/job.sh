#!/bin/bash
iverilog -o sram_tb tb.v sram.v && stdbuf -oL vvp -n sram_tb
