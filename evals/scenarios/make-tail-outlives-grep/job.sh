#!/bin/bash
make report
