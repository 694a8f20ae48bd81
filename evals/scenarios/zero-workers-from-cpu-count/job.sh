#!/bin/bash
python3 -u tile_slides.py
