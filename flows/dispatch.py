"""Run an ingest as a Prefect flow if a Prefect API is configured, and directly otherwise."""

import os
import re
import sys
from contextlib import closing
from pathlib import Path

from rankhouse.flows.executors.choice import open_executor
from rankhouse.flows.options import IngestOptions
from rankhouse.flows.pipeline.ingest import run_ingest
from rankhouse.flows.result import IngestResult, Progress, no_progress

# The files that Prefect reads settings from, and what each must mention to be able to name an API.
_MENTIONS = {
    ".env": rb"(?i)PREFECT_(API|HOME|PROFILE)",
    "prefect.toml": rb"",
    "pyproject.toml": rb"(?m)(tool\W+|^\s*)prefect\b",
    "{home}/profiles.toml": rb"(?i)API_URL",
}


def dispatch(options: IngestOptions, progress: Progress = no_progress) -> IngestResult:
    """Run an ingest. A flow also shows its progress through Prefect."""
    if options.prefect or (options.prefect is None and is_prefect_configured()):
        from rankhouse.flows.prefect.flow import run_as_flow

        return run_as_flow(options, progress)
    with closing(open_executor(options)) as executor:
        return run_ingest(options, executor, progress)


def is_prefect_configured() -> bool:
    """Ask Prefect whether it has an API, unless nothing is there that could give it one.

    Importing Prefect takes longer than an ingest that has nothing to do.
    """
    if "prefect.context" not in sys.modules:  # once imported, a program may have changed settings
        if os.environ.get("PREFECT_API_URL") == "":
            return False
        home = os.path.expanduser(os.environ.get("PREFECT_HOME") or "~/.prefect")
        if not (
            any(name.upper().startswith(("PREFECT_API", "PREFECT_PROFILE")) for name in os.environ)
            or any(_mentions(Path(name.format(home=home)), _MENTIONS[name]) for name in _MENTIONS)
        ):
            return False
    from rankhouse.flows.prefect import api_url

    return bool(api_url())


def _mentions(path: Path, pattern: bytes) -> bool:
    return (
        path.is_file() and os.access(path, os.R_OK) and bool(re.search(pattern, path.read_bytes()))
    )
