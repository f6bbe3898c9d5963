"""What a capture says about itself and about the job."""

from .cluster import Cluster, marks_steps
from .timeline import RankTimeline

_ENVIRONMENT = {
    "ASCEND_GLOBAL_LOG_LEVEL": "3",
    "HCCL_RDMA_TC": "",
    "HCCL_RDMA_SL": "",
    "ACLNN_CACHE_LIMIT": "100000",
    "HOST_CACHE_CAPACITY": "20",
    "ASCEND_ENHANCE_ENABLE": "",
    "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True",
    "ASCEND_LAUNCH_BLOCKING": "",
    "HCCL_ALGO": "",
}
_AIC_METRICS = {
    "PipeUtilization": "ACL_AICORE_PIPE_UTILIZATION",
    "ArithmeticUtilization": "ACL_AICORE_ARITHMETIC_UTILIZATION",
    None: "ACL_AICORE_NONE",
}
_FRAMEWORK_VERSIONS = {
    "pytorch": {"torch_npu_version": "2.7.1"},
    "mindspore": {"ms_version": "2.6.0"},
}
_UPTIME_NS = 86_400 * 10**9


def profiler_info(cluster: Cluster, timeline: RankTimeline, form: str) -> dict[str, object]:
    return {
        "config": {
            "common_config": {
                "activities": ["ProfilerActivity.CPU", "ProfilerActivity.NPU"],
                "schedule": _schedule(cluster, timeline.rank),
                "record_shapes": True,
                "profile_memory": True,
                "with_stack": False,
                "with_flops": False,
                "with_modules": False,
            },
            "experimental_config": {
                "_profiler_level": f"Level{cluster.level}",
                "_aic_metrics": _AIC_METRICS[cluster.recorded_counters],
                "_l2_cache": False,
                "_data_simplification": True,
                "_export_type": ["text", "db"] if form == "both" else [form],
                "_gc_detect_threshold": None,
            },
        },
        "start_info": {
            "syscnt_enable": True,
            "freq": 100,
            "start_cnt": _UPTIME_NS // 10,
            "start_monotonic": _UPTIME_NS,
        },
        "end_info": {
            "collectionTimeEnd": timeline.end_ns,
            "MonotonicTimeEnd": _UPTIME_NS + timeline.duration_ns,
        },
        **_FRAMEWORK_VERSIONS[cluster.framework],
        "cann_version": "8.3.RC1",
        "rank_id": str(timeline.rank),
    }


def _schedule(cluster: Cluster, rank: int) -> dict[str, int]:
    if not marks_steps(cluster, rank):
        return {}
    skipped = cluster.first_step
    return {"wait": 0, "active": cluster.steps, "warmup": 0, "repeat": 1, "skip_first": skipped}


def profiler_metadata(cluster: Cluster, timeline: RankTimeline) -> dict[str, object]:
    if not cluster.metadata:
        return {"ENV_VARIABLES": _ENVIRONMENT}
    chunks = cluster.pipeline_chunks
    groups = [
        ("group_name_0", "default_group", tuple(range(cluster.ranks))),
        *((group.name, group.role, group.ranks) for group in timeline.groups),
    ]
    return {
        "distributed_args": {
            "tensor_model_parallel_size": cluster.tensor_parallel,
            "pipeline_model_parallel_size": cluster.pipeline_stages,
            "data_parallel_size": cluster.replicas,
            "context_parallel_size": 1,
            "expert_model_parallel_size": cluster.expert_parallel,
            "sequence_parallel": False,
            "rank": timeline.rank,
            "world_size": cluster.ranks,
            **({"virtual_pipeline_model_parallel_size": chunks} if chunks > 1 else {}),
        },
        "ENV_VARIABLES": _ENVIRONMENT,
        "parallel_group_info": {
            name: {
                "group_name": role,
                "group_rank": ranks.index(timeline.rank),
                "global_ranks": ranks,
            }
            for name, role, ranks in groups
        },
    }
