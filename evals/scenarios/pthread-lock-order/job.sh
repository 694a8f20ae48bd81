#!/bin/bash
gcc -g -O0 -pthread -o ledger ledger.c && ./ledger
