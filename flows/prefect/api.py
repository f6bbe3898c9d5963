"""Tell whether the Prefect API answers, in words that say what to do if not."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.settings import temporary_settings

from rankhouse.flows.prefect import api_url
from rankhouse.flows.prefect.proxies import bypass_proxies, is_this_machine, require_usable_proxies
from rankhouse.schemas.errors import RankhouseError


@contextmanager
def quick_failing_client(retries: int) -> Iterator[SyncPrefectClient]:
    """Open a client that gives up soon. Prefect's own tries a failed request again for a minute."""
    settings = temporary_settings({"client.max_retries": retries})
    with settings, get_client(sync_client=True) as client:
        yield client


def require_api() -> None:
    """Prepare to use Prefect's API. Raise an error if one is configured but cannot be used."""
    require_usable_proxies()
    if not (url := api_url()):
        bypass_proxies("127.0.0.1")  # where Prefect starts its temporary server
        return
    try:
        if is_this_machine(host := httpx.URL(url).host):
            bypass_proxies(host)
        with quick_failing_client(retries=1) as client:
            client.read_flows(limit=1)
    except (httpx.HTTPError, httpx.InvalidURL, RuntimeError, ValueError) as error:
        raise RankhouseError(
            f"cannot use the Prefect API at {without_password(url)}: {cause_of(error)}. Check "
            "PREFECT_API_URL and PREFECT_API_AUTH_STRING, or set PREFECT_API_URL to an empty "
            "value to do without that server"
        ) from error


def cause_of(error: BaseException) -> str:
    """Say in one line why a request failed. Prefect's own messages are long, and repeat the URL."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answers {error.response.status_code} {error.response.reason_phrase}"
    if isinstance(error, RuntimeError) and error.__cause__:
        return cause_of(error.__cause__)
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__


def without_password(url: str) -> str:
    scheme, separator, rest = url.rpartition("://")
    return scheme + separator + rest.rpartition("@")[2]
