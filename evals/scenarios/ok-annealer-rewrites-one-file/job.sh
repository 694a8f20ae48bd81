#!/bin/bash
g++ -g -O2 -o place place.cpp && ./place 1500
