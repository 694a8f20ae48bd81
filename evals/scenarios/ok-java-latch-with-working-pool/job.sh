#!/bin/bash
javac Screen.java && java -Xmx64m -XX:+UseSerialGC Screen
