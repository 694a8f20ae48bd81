#!/bin/bash
echo "recording run"
perl record.pl | sqlite3 frames.db
