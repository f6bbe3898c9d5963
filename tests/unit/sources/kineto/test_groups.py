import pytest

from rankhouse.sources.kineto.groups import find_groups


def used(ranks, size, description=None):
    return {
        "group_name": "5",
        "description": description,
        "listed_ranks": ranks,
        "group_size": size,
    }


@pytest.mark.parametrize(
    ("listed", "size", "members"),
    [
        ("[1, 9]", 2, [1, 9]),
        ("[0, 8, 16, ..., 56]", 8, [0, 8, 16, 24, 32, 40, 48, 56]),
        ("[0, 1, 8, ..., 57]", 16, []),  # the ranks left out cannot be told
        ("[]", 64, list(range(64))),
        ("[]", 8, []),
        (None, None, []),
    ],
)
def test_members_are_filled_in_only_where_they_are_certain(listed, size, members):
    (group,) = find_groups({"world_size": 64}, [used(listed, size)])
    assert group.ranks == members


def test_groups_of_one_name_and_other_members_are_kept_apart():
    (first,), (second,) = (find_groups({}, [used(ranks, 2)]) for ranks in ("[0, 1]", "[2, 3]"))
    assert first.key != second.key


@pytest.mark.parametrize(
    ("description", "role"),
    [("TENSOR_MODEL_PARALLEL_GROUP", "tp"), ("mesh_dp", "dp"), ("undefined", None), (None, None)],
)
def test_a_description_gives_the_role(description, role):
    (group,) = find_groups({}, [used("[1, 9]", 2, description)])
    assert (group.row(9)["role"], group.row(9)["position"]) == (role, 1)
