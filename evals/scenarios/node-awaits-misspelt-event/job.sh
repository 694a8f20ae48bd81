#!/bin/bash
node tracks.js
