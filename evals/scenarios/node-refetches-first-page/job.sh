#!/bin/bash
node list_runs.js
