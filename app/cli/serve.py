"""`rankhouse serve`"""

import argparse

from rankhouse.cli.ingest import add_ingest_options
from rankhouse.cli.options import Commands, Status, add_command, request_options
from rankhouse.cli.output import plain, say
from rankhouse.flows.prefect_settings import configured_api_url
from rankhouse.flows.request import Request

_HOST, _PORT = "127.0.0.1", 4200


def add_parser(commands: Commands) -> argparse.ArgumentParser:
    parser = add_command(
        commands,
        "serve",
        "ingest now and on a schedule, with the Prefect UI",
        "rankhouse serve /profiles --every 15m -w wh",
        "Starts a Prefect server, unless PREFECT_API_URL names one. Stop it with Ctrl-C.",
    )
    when = parser.add_mutually_exclusive_group()
    when.add_argument(
        "--every", default="15m", metavar="DURATION", help="time between ingests (default: 15m)"
    )
    when.add_argument("--cron", metavar="EXPR", help="a schedule in UTC, such as '0 * * * *'")
    parser.add_argument(
        "--settle",
        default="60s",
        metavar="DURATION",
        help="load a capture once it has not changed for this long (default: 60s)",
    )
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
    add_ingest_options(parser)
    return parser


def run(options: argparse.Namespace) -> Status:
    request = Request.of(
        options.paths, options.warehouse, settle=options.settle, **request_options(options)
    )
    starts_server = not configured_api_url()
    from rankhouse.flows.orchestration.deployment import schedule_of
    from rankhouse.flows.orchestration.serving import serve

    schedule = schedule_of(options.every, options.cron)
    if not starts_server and (options.host, options.port) != (_HOST, _PORT):
        say("warning: a Prefect API is configured, so --host and --port are not used")
    when = f"at {options.cron} (UTC)" if options.cron else f"every {options.every}"

    def announce(url: str) -> None:
        print(plain(f"Ingesting into {request.warehouse} now and {when}. UI: {url}"), flush=True)

    serve(
        request,
        schedule,
        dask=options.dask,
        host=options.host,
        port=options.port,
        on_ready=announce,
    )
    say("stopped")
    return Status.DONE
