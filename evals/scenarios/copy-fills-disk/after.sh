#!/bin/bash
umount -l results
