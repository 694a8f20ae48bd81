#!/bin/bash
echo "computing lineage depths"
sqlite3 taxonomy.db < depth.sql
