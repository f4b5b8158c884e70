"""Two Ray nodes with one CPU each, on loopback. Prints the address, and runs until its input closes.

A line of input ends the second node.
"""

import sys

from ray.cluster_utils import Cluster

from sparring.distributed.cluster import privately

if __name__ == "__main__":
    with privately():
        cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
        second = cluster.add_node()
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
        cluster.shutdown()
