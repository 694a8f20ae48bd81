exec redis-server ./cache.conf
