#!/bin/bash
export PATH=$PWD/bin:$PATH
echo "synthesising crc8"
yosys -p "synth -top crc8; write_verilog crc8_gates.v" crc8.v
