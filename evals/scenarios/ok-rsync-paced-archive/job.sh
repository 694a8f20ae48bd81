#!/bin/bash
echo "copying run042 to the vault"
rsync -r --bwlimit=25 run042/ vault/
echo "copied"
