#!/bin/bash
echo "Archiving"
head -c 3G /dev/urandom | xz -T1 -6 > waves.xz
