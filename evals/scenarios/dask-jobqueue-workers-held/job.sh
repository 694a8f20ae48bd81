#!/bin/bash
cat > tiles.py <<'PY'
import time
from dask.distributed import Client
from dask_jobqueue import SLURMCluster


def render(tile):
    time.sleep(2)
    open(f"tile{tile}.png", "w").write("x" * 9000)


cluster = SLURMCluster(cores=1, memory="1GB", scheduler_options={"host": "127.0.0.1", "dashboard_address": None}, job_extra_directives=["--hold"])
cluster.scale(2)
client = Client(cluster)
print("rendering 900 tiles")
client.gather(client.map(render, range(900)))
PY
python3 -u tiles.py
