#!/bin/bash
node annotate.js
