#!/bin/bash
Rscript run_de.R
