#!/bin/bash
exec redis-server --port 6399 --save "" --loglevel warning > /dev/null
