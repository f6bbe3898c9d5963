"""Execute one flow run of `serve`. It has its own process, so its memory is freed afterwards.

Its argument is the run's id. The first line of its input has the options of `serve` and its site,
as JSON.
"""

import inspect
import json
import os
import sys
from typing import Any
from uuid import UUID

from rankhouse.flows.processes import HeldInterrupt, exit_with_parent
from rankhouse.flows.result import IngestResult

SOME_ARE_WAITING = os.EX_TEMPFAIL


def main() -> int:
    own_parameters = sys.stdin.readline()
    exit_with_parent()
    from prefect.client.orchestration import get_client
    from prefect.engine import handle_engine_signals
    from prefect.flow_engine import run_flow
    from prefect.states import Failed

    from rankhouse.flows.options import IngestOptions
    from rankhouse.flows.prefect.flow import make_flow, outcome_in
    from rankhouse.flows.prefect.served import Served
    from rankhouse.flows.prefect.site import Site

    with get_client(sync_client=True) as client:
        flow_run = client.read_flow_run(UUID(sys.argv[1]))
        assert flow_run.deployment_id  # `serve` takes only the runs of its deployment
        parameters, site = json.loads(own_parameters)
        allowed, interrupt = IngestOptions(**parameters), HeldInterrupt()
        ingest = make_flow(Served(allowed, flow_run.deployment_id, interrupt, site and Site(*site)))
        try:
            inspect.signature(ingest.fn).bind(**flow_run.parameters)
        except TypeError as error:  # Prefect would crash on it before the flow starts
            refusal: Any = Failed(message=f"Refused: its parameters cannot be used ({error})")
            client.set_flow_run_state(flow_run.id, refusal)
            return 0
    with handle_engine_signals(flow_run.id):
        state: Any = run_flow(ingest, flow_run, return_type="state")
    outcome = outcome_in(state)
    return SOME_ARE_WAITING if isinstance(outcome, IngestResult) and outcome.waiting else 0


if __name__ == "__main__":
    sys.exit(main())
