"""Execute one flow run of `serve`. It has its own process, so its memory is freed afterwards."""

import os
import signal
import sys
from typing import Any
from uuid import UUID

from rankhouse.flows.processes import exit_with_parent
from rankhouse.flows.result import IngestResult

SOME_ARE_WAITING = os.EX_TEMPFAIL


def main() -> int:
    exit_with_parent()
    from prefect.client.orchestration import get_client
    from prefect.engine import handle_engine_signals
    from prefect.flow_engine import run_flow

    from rankhouse.flows.prefect.flow import ingest, outcome_in

    with get_client(sync_client=True) as client:
        flow_run = client.read_flow_run(UUID(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with handle_engine_signals(flow_run.id):
            state: Any = run_flow(ingest, flow_run, return_type="state")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # let Prefect send its last logs and events
    outcome = outcome_in(state)
    return SOME_ARE_WAITING if isinstance(outcome, IngestResult) and outcome.waiting else 0


if __name__ == "__main__":
    sys.exit(main())
