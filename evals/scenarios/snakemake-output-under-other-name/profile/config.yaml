cores: 1
latency-wait: 86400
scheduler: greedy
