#!/bin/bash
export HOME=$PWD/flowhome
python3 -u drive.py
