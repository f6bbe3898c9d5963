"""Which hosts go past a proxy, as the websocket client of Prefect sees it. Nothing connects."""

import os

import pytest
from websockets.proxy import get_proxy
from websockets.uri import parse_uri

from rankhouse.flows.prefect.proxies import bypass_proxies, is_this_machine, require_usable_proxies
from rankhouse.schemas.errors import RankhouseError

PROXY = "http://127.0.0.1:1"


@pytest.fixture
def variables(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    return os.environ


def proxy_for(host):
    return get_proxy(parse_uri(f"ws://{host}:4200/api"))


@pytest.mark.parametrize("name", ["http_proxy", "HTTP_PROXY", "Https_Proxy", "WS_PROXY"])
@pytest.mark.parametrize("exemptions", ["no_proxy", "NO_PROXY"])
def test_the_host_joins_the_users_exemptions_and_others_keep_the_proxy(variables, name, exemptions):
    variables.update({name: PROXY, exemptions: "inside.invalid"})
    bypass_proxies("127.0.0.1")
    bypass_proxies("::1")
    hosts = ("127.0.0.1", "[::1]", "inside.invalid", "outside.invalid")
    assert list(map(proxy_for, hosts)) == [None, None, None, PROXY]


@pytest.mark.parametrize("given", [{}, {"http_proxy": PROXY, "no_proxy": "*"}])
def test_where_no_proxy_is_in_use_nothing_changes(variables, given):
    variables.update(given)
    before = dict(variables)
    bypass_proxies("127.0.0.1")
    assert variables == before


def test_this_machine_has_several_names():
    ours = ["127.0.0.1", "127.0.1.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "localhost"]
    others = ["192.0.2.1", "localhost.invalid", "notlocalhost"]
    assert list(filter(is_this_machine, ours + others)) == ours


def test_a_kind_of_proxy_that_no_client_can_open_is_named(variables):
    variables["ALL_PROXY"] = "socks://me:secret@127.0.0.1:1"
    with pytest.raises(RankhouseError, match=r"ALL_PROXY starts with socks://\. "):
        require_usable_proxies()
