#!/bin/bash
perl rank.pl
