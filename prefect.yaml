# For sites that run their own Prefect work pools; see docs/operating.md.
# Edit the pool's name, the paths and the warehouse, then run: prefect deploy --all
name: rankhouse

# There is no code to fetch: rankhouse is installed where the pool's jobs run.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: /

deployments:
  - name: profiles
    entrypoint: rankhouse.flows.ingest
    parameters:
      paths: [/profiles]
      warehouse: /data/rankhouse
      settle: 60s
    schedules:
      - interval: 900
    # A tick that comes during a run is dropped, so that runs do not pile up.
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    work_pool:
      name: rankhouse
      job_variables:
        # Here Prefect starts before rankhouse does, so its analytics are turned off by hand.
        env:
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"
