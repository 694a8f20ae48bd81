#!/bin/bash
tclsh compile_lib.tcl pdk/stdcells
