#!/bin/bash
flock lib.lock make
