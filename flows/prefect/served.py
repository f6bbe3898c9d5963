"""What a flow run of `serve` knows about its deployment, and what it shows there."""

from dataclasses import dataclass
from uuid import UUID

import httpx
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.exceptions import ObjectNotFound

from rankhouse.flows.options import IngestOptions
from rankhouse.flows.prefect.api import cause_of, quick_failing_client
from rankhouse.flows.prefect.artifacts import warning_on_failure
from rankhouse.flows.prefect.site import Site
from rankhouse.flows.prefect.summaries import latest_findings
from rankhouse.flows.prefect.switches import has_ticks, is_switched_on
from rankhouse.flows.processes import HeldInterrupt

INTRODUCTION = "Started by `rankhouse serve`, which executes its runs one at a time."


@dataclass(frozen=True)
class Served:
    allowed: IngestOptions  # from the command line of `serve`, and never from the API
    deployment_id: UUID
    interrupt: HeldInterrupt  # if it reached Prefect's engine, the run would end as crashed
    site: Site | None = None

    def next_run(self) -> str:
        """Say which run will load the captures that wait."""
        try:
            with quick_failing_client(retries=3) as client:
                is_on = is_switched_on(client.read_deployment(self.deployment_id))
        except (httpx.HTTPError, ObjectNotFound) as error:
            return f"Whether a run follows is unknown: the API fails ({cause_of(error)})"
        if is_on:
            return f"A follow-up run starts in about {self.allowed.mode.settle_seconds:,.0f} s"
        return "The schedule is off, so no follow-up run starts: press Run then, or switch it on"

    def show_findings(self) -> None:
        """Write the latest findings into the deployment's description, a tab of its page."""
        from rankhouse.warehouse.catalog import open_catalog  # DuckDB is slow to import

        site = f"The site of all jobs: <{self.site.link('index.html')}>\n\n" if self.site else ""
        with warning_on_failure("the latest findings"), quick_failing_client(retries=3) as client:
            with open_catalog(self.allowed.root) as db:
                text = f"{INTRODUCTION}\n\n{site}{latest_findings(db)}"
            deployment = client.read_deployment(self.deployment_id)
            if deployment.description == text:
                return
            client.update_deployment(deployment.id, DeploymentUpdate(description=text))
            # Any update deletes the coming ticks. Prefect would restore them only seconds later.
            if has_ticks(deployment):
                client.request(
                    "POST", "/deployments/{id}/schedule", path_params={"id": deployment.id}
                )
