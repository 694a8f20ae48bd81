#!/bin/bash
Rscript live_qc.R
