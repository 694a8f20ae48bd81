#!/bin/bash
make summary.txt
