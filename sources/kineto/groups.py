"""A rank's process groups: those that the trace lists, and those that only its collectives name."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rankhouse.sources.io.values import as_number, as_text

_LARGEST_GROUP = 10**6
_WHOLE_LIST = re.compile(r"\[\s*\d{1,9}(\s*,\s*\d{1,9})*\s*\]")
# The descriptions that PyTorch and Megatron give their groups, with the warehouse's roles.
_ROLES = {
    "default_pg": "default_group",
    "undefined": None,
    "tensor_model_parallel_group": "tp",
    "pipeline_model_parallel_group": "pp",
    "data_parallel_group": "dp",
    "data_parallel_group_with_cp": "dp_cp",
    "context_parallel_group": "cp",
    "expert_model_parallel_group": "exp",
    "model_parallel_group": "mp",
    "embedding_group": "embd",
}


class Group(NamedTuple):
    name: str
    description: str | None
    ranks: list[int]  # empty if unknown

    @property
    def key(self) -> str:
        """Groups that were split from one another can share a name, but not their first member."""
        return f"{self.name}/{self.ranks[0]}" if self.ranks else self.name

    def row(self, rank: int) -> dict[str, Any]:
        description = (self.description or "undefined").lower()
        return {
            "group_name": self.name,
            "group_hash": self.key,
            "role": _ROLES.get(description, description.removeprefix("mesh_")),
            "position": self.ranks.index(rank) if rank in self.ranks else None,
            "global_ranks": self.ranks or None,
        }


def find_groups(distributed: Mapping[str, Any], used: Iterable[Mapping[str, Any]]) -> list[Group]:
    """Combine the trace's `distributedInfo` with the groups' descriptions in its collectives."""
    world_size = as_number(distributed.get("world_size"))
    configured = distributed.get("pg_config")
    described = [
        (each.get("pg_name"), each.get("pg_desc"), each.get("ranks"), each.get("pg_size"))
        for each in (configured if isinstance(configured, list) else ())
        if isinstance(each, dict)
    ]
    described += [
        (each["group_name"], each["description"], each["listed_ranks"], each["group_size"])
        for each in used
    ]
    groups: dict[str, Group] = {}
    for given_name, description, ranks, size in described:
        name = as_text(given_name)
        if name and not (name in groups and groups[name].ranks):
            members = _members(str(ranks), as_number(size), world_size)
            groups[name] = Group(name, as_text(description), members)
    return list(groups.values())


def _members(listed: str, size: int | None, world_size: int | None) -> list[int]:
    """PyTorch may list no members for the whole job, and cuts a long list to `[0, 8, ..., 248]`."""
    ranks = [int(rank) for rank in re.findall(r"\d{1,9}", listed)]
    if _WHOLE_LIST.fullmatch(listed):
        return ranks
    if not size or size > _LARGEST_GROUP:
        return []
    if len(ranks) > 2:
        even = [ranks[0] + n * (ranks[1] - ranks[0]) for n in range(size)]
        return even if ranks == [*even[: len(ranks) - 1], even[-1]] else []
    return list(range(size)) if size == world_size else []
