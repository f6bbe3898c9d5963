"""Tell whether the Prefect API answers, in words that say what to do if not."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.settings import get_current_settings, temporary_settings

from rankhouse.schemas.errors import RankhouseError


@contextmanager
def impatient_client(retries: int) -> Iterator[SyncPrefectClient]:
    """Prefect's own tries a failed request again for a minute."""
    settings = temporary_settings({"client.max_retries": retries})
    with settings, get_client(sync_client=True) as client:
        yield client


def require_api() -> None:
    """With no API configured, Prefect starts a temporary one, and there is nothing to check."""
    if not (url := get_current_settings().api.url):
        return
    try:
        with impatient_client(retries=1) as client:
            client.read_flows(limit=1)
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError, ValueError) as error:
        raise RankhouseError(
            f"cannot use the Prefect API at {without_password(url)}: {cause_of(error)}. Check "
            "PREFECT_API_URL and PREFECT_API_AUTH_STRING, or set PREFECT_API_URL to an empty "
            "value to do without that server"
        ) from error


def cause_of(error: BaseException) -> str:
    """Prefect's own messages run to several lines, and repeat the URL."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answers {error.response.status_code} {error.response.reason_phrase}"
    if isinstance(error, RuntimeError) and error.__cause__:
        return cause_of(error.__cause__)
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def without_password(url: str) -> str:
    scheme, separator, rest = url.rpartition("://")
    return scheme + separator + rest.rpartition("@")[2]
