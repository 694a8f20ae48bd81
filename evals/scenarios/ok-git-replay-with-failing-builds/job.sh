#!/bin/bash
for rev in $(git -C rtl rev-list --reverse main); do
    git -C rtl show "$rev:t.v" > t.v
    if iverilog -o t.vvp t.v && vvp t.vvp > /dev/null; then v=good; else v=bad; fi
    echo "$rev $v" >> verdicts.txt
    sleep 11
done
