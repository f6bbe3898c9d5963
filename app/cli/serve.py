"""Ingest now and on a schedule, with the Prefect UI.

Starts a Prefect server, unless PREFECT_API_URL names one. --settle is 60s unless you give it. Stop
it with Ctrl-C.
Example: rankhouse serve /profiles --every 15m -w wh
"""

import argparse
from pathlib import Path

from rankhouse.cli.options import Status, add_ingest_options, ingest_options
from rankhouse.cli.output import say
from rankhouse.flows.dispatch import is_prefect_configured
from rankhouse.flows.options import UsageError
from rankhouse.formatting import plain

_HOST, _PORT = "127.0.0.1", 4200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    when = parser.add_mutually_exclusive_group()
    when.add_argument(
        "--every", default="15m", metavar="DURATION", help="time between ingests (default: 15m)"
    )
    when.add_argument("--cron", metavar="EXPR", help="a schedule in UTC, such as '0 * * * *'")
    parser.add_argument(
        "--port", type=int, default=_PORT, help=f"of the server and its UI (default: {_PORT})"
    )
    parser.add_argument(
        "--host",
        default=_HOST,
        metavar="ADDRESS",
        help=f"to listen on (default: {_HOST}); any but loopback needs "
        "PREFECT_SERVER_API_AUTH_STRING",
    )
    parser.add_argument(
        "--site",
        type=Path,
        metavar="DIR",
        help="after each ingest, bring this static site up to date",
    )
    parser.add_argument(
        "--site-url",
        metavar="URL",
        help="where your web server shows that folder, for the links in Prefect (default: file://)",
    )
    add_ingest_options(parser, "serve")
    parser.set_defaults(settle="60s")


def run(options: argparse.Namespace) -> Status:
    ingest = ingest_options(options)
    starts_server = not is_prefect_configured()
    from rankhouse.flows.prefect.deployment import schedule_of
    from rankhouse.flows.prefect.serve import serve
    from rankhouse.flows.prefect.site import Site

    site = options.site and Site(str(options.site.expanduser().absolute()), options.site_url)
    if options.site_url and not (site and options.site_url.startswith(("http://", "https://"))):
        raise UsageError("--site-url needs --site, and an address that begins with http")
    schedule = schedule_of(options.every, options.cron)
    if not starts_server and (options.host, options.port) != (_HOST, _PORT):
        say("warning: a Prefect API is configured, so --host and --port are not used")
    when = f"at {options.cron} (UTC)" if options.cron else f"every {options.every}"

    def announce(url: str, is_on: bool) -> None:
        plan = f"Ingesting into {ingest.root} now and {when}"
        if not is_on:
            plan = (
                "The schedule was switched off in Prefect, and stays off. To ingest into "
                f"{ingest.root}, switch it on or press Run on the deployment's page"
            )
        print(plain(f"{plan}. UI: {url}"), flush=True)

    serve(ingest, schedule, host=options.host, port=options.port, on_ready=announce, site=site)
    say("stopped")
    return Status.DONE
