#!/bin/bash
until timeout 15 tclsh route.tcl; do
    echo "router exited with status $?, restarting"
done
