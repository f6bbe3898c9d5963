"""Everything that imports Prefect.

Prefect reports usage from the moment it is imported, so that is turned off here, before any
module of this package runs.
"""

import os

from rankhouse.schemas.errors import RankhouseError

NO_ANALYTICS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
os.environ.update(NO_ANALYTICS)


def api_url() -> str | None:
    """Return the URL of the Prefect API that is configured, if one is."""
    try:
        from prefect.settings import get_current_settings  # the import itself reads the settings

        return get_current_settings().api.url
    except Exception as error:  # its parsers raise errors of many types
        raise RankhouseError(
            f"Prefect cannot read its settings ({' '.join(str(error).split())}). Check the "
            "PREFECT_ variables, .env, prefect.toml, pyproject.toml and its profiles.toml, or do "
            "without Prefect by setting PREFECT_API_URL to an empty value"
        ) from error
