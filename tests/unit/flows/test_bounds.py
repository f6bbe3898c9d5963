"""What a run of `serve` may ask for."""

import pytest

from rankhouse.flows.options import IngestOptions, UsageError
from rankhouse.flows.prefect.bounds import options_within


@pytest.fixture
def within(tmp_path, monkeypatch):
    """Check a run's parameters against `serve profiles -w wh --rules rules --workers 2`."""
    monkeypatch.chdir(tmp_path)
    for folder in ("profiles/job", "profiles-2", "rules"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "profiles/out").symlink_to(tmp_path / "profiles-2")
    (tmp_path / "alias").symlink_to(tmp_path / "profiles")
    allowed = IngestOptions("profiles", "wh", rules="rules", workers=2)
    return lambda **parameters: options_within(allowed, {"paths": "profiles"} | parameters)


@pytest.mark.parametrize("path", ["profiles", "profiles/job", "profiles/job/..", "alias/job"])
def test_a_narrower_path_is_fine_and_what_is_left_out_comes_from_serve(within, tmp_path, path):
    options = within(paths=[path], warehouse=None, memory="1GB", job="mine")
    assert (options.roots, options.job) == ([tmp_path / path], "mine")
    assert (options.root, options.rules) == (tmp_path / "wh", str(tmp_path / "rules"))
    assert options.workers == 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"paths": ["profiles", "profiles-2"]}, "profiles-2 leads outside"),
        ({"paths": "profiles/.."}, "leads outside"),
        ({"paths": "profiles/out"}, "leads outside"),
        ({"paths": "profiles/out/../job"}, "leads outside"),
        ({"warehouse": "wh/inner"}, "warehouse must be /"),
        ({"warehouse": ""}, "warehouse must be /"),
        ({"rules": "profiles"}, "rules must be /"),
        ({"rules": ""}, "rules must be /"),
        ({"dask": "tcp://127.0.0.1:1"}, "dask must be left unset"),
        ({"workers": 3}, "workers must be at most 2"),
        ({"memory": "3GB"}, "memory must be at most 2GB"),
        ({"paths": 5}, "cannot be used"),
        ({"paths": "profiles/\0"}, "cannot be used"),
    ],
)
def test_anything_wider_is_refused(within, parameters, message):
    with pytest.raises(UsageError, match=f"^Refused: .*{message}"):
        within(**parameters)
