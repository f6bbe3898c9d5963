"""Synthetic Ascend profiles, in the vendor's own layouts, whose ground truth is known.

cluster = Cluster(ranks=8, slow_compute={5: 1.3})
write_cluster("profiles/job", cluster)   # what the profiler would have left on disk
timelines = simulate(cluster)            # what really happened
captured = simulate_captures(cluster)    # what the files hold of it
step_lengths_ns(cluster)                 # only how long each step took, which is cheaper
"""

from .capture import write_cluster
from .cluster import Cluster
from .data_pipeline import write_data_pipeline
from .msprof import write_msprof_cluster
from .serving import Iteration, Server, write_server
from .simulation import simulate, step_lengths_ns
from .timeline import (
    CommunicationOp,
    DeviceTask,
    Group,
    HostCall,
    Kernel,
    MemoryBlock,
    MemoryUse,
    Piece,
    RankTimeline,
    Step,
)
from .window import simulate_captures

__all__ = [
    "Cluster",
    "CommunicationOp",
    "DeviceTask",
    "Group",
    "HostCall",
    "Iteration",
    "Kernel",
    "MemoryBlock",
    "MemoryUse",
    "Piece",
    "RankTimeline",
    "Server",
    "Step",
    "simulate",
    "simulate_captures",
    "step_lengths_ns",
    "write_cluster",
    "write_data_pipeline",
    "write_msprof_cluster",
    "write_server",
]
