"""Find the Prefect API where Prefect would, without the seconds that importing it takes."""

import os
import sys
import tomllib
from functools import reduce
from pathlib import Path
from typing import Any

from rankhouse.schemas.errors import RankhouseError


def configured_api_url() -> str | None:
    """Give the API's URL, if one is set. An empty value hides those of lower precedence."""
    if "prefect.context" in sys.modules:  # the calling program may have changed the settings
        from prefect.settings import get_current_settings

        return get_current_settings().api.url or None
    url = _setting("api", "url")
    return (_active_profile().get("PREFECT_API_URL") if url is None else url) or None


def _setting(*keys: str) -> str | None:
    """Look in the environment, then .env, prefect.toml and pyproject.toml."""
    variable = "_".join(("prefect", *keys)).upper()
    if variable in os.environ:
        return os.environ[variable]
    if os.path.isfile(".env") and os.access(".env", os.R_OK):
        from dotenv import dotenv_values

        if (value := dotenv_values(".env", encoding="latin-1").get(variable)) is not None:
            return value
    for name, table in (("prefect.toml", ()), ("pyproject.toml", ("tool", "prefect"))):
        found = reduce(lambda node, key: node.get(key, {}), (*table, *keys), _toml(Path(name)))
        if found != {}:
            return str(found)
    return None


def _active_profile() -> dict[str, str]:
    home = Path(os.environ.get("PREFECT_HOME") or "~/.prefect")
    stored = _toml(Path(os.path.expanduser(_setting("profiles_path") or home / "profiles.toml")))
    name = os.environ.get("PREFECT_PROFILE") or stored.get("active")
    return dict(stored.get("profiles", {}).get(name, {}))


def _toml(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise RankhouseError(
            f"cannot read {path.absolute()}, which may name a Prefect API: {error}. Mend it, or "
            "run without Prefect by setting PREFECT_API_URL to an empty value"
        ) from error
