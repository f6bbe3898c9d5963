"""Keep a run of `serve` within the options that `serve` was started with.

Whoever reaches the API can give a run any parameters, and can edit those of the deployment.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from rankhouse.flows.executors.choice import default_workers
from rankhouse.flows.options import IngestOptions, UsageError

# These name folders to write, SQL to run and a machine to trust, so a run cannot change them.
_FIXED = ("warehouse", "rules", "dask")


def options_within(allowed: IngestOptions, parameters: Mapping[str, Any]) -> IngestOptions:
    """Return a run's options, or raise an error that says which of them go too far."""
    unset = [name for name in (*_FIXED, "workers") if parameters.get(name) is None]
    try:
        asked = IngestOptions(**{**parameters, **{name: getattr(allowed, name) for name in unset}})
        faults = list(_faults(allowed, asked))
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        # A run can turn off the server's check of its parameters' types.
        raise UsageError(f"Refused: its parameters cannot be used ({error})") from error
    if faults:
        raise UsageError(
            f"Refused: {'; '.join(faults)}. A run stays within the options that `rankhouse serve` "
            "was started with. For anything else, use `rankhouse ingest`"
        )
    return asked


def _faults(allowed: IngestOptions, asked: IngestOptions) -> Iterator[str]:
    # Links are followed now and not at the start, since one such as `latest` may have moved.
    roots = [os.path.realpath(root) for root in allowed.roots]
    for path in asked.roots:
        if not any(map(Path(os.path.realpath(path)).is_relative_to, roots)):
            yield f"the path {path} leads outside {', '.join(map(str, allowed.roots))}"
    for name in _FIXED:
        if (value := getattr(allowed, name)) != getattr(asked, name):
            yield f"{name} must be {value or 'left unset'}"
    if asked.memory_bytes > allowed.memory_bytes:
        yield f"memory must be at most {allowed.memory}"
    # On Dask, the cluster's own threads limit the work unless `serve` sets a number.
    if asked.workers and (allowed.workers or not allowed.dask):
        most = allowed.workers or default_workers(allowed.memory_bytes)
        if asked.workers > most:
            yield f"workers must be at most {most}"
