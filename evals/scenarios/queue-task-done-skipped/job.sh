#!/bin/bash
python3 -u tokenize_captions.py
