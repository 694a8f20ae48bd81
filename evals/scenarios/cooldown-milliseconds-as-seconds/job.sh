#!/bin/bash
python3 -u sweep.py sweep.json
