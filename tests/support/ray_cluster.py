"""A head and two worker nodes on loopback. Prints the address, and stops when standard input closes."""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

if __name__ == "__main__":
    # Even with the dashboard and reports off, this process would ask each cloud's metadata service where it runs.
    Node.start_api_server = lambda *_, **__: None
    small = {"object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1", "num_gpus": 0}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, **small)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()
