import os
import redis
from tenacity import retry, wait_fixed

cache = redis.Redis("127.0.0.1", 6411)


@retry(wait=wait_fixed(4))
def put(key, vector):
    cache.set(key, vector)


for doc in range(6000):
    put(f"emb:{doc}", os.urandom(3072))
    if doc % 250 == 0:
        print(f"embedded {doc}/6000")
