#!/bin/bash
javac Tempering.java && java -Xmx64m -XX:+UseSerialGC Tempering chains.cfg
