# Three deployments on two work pools. docs/deployment.md has the commands.
name: reviewdesk

# Workers run the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $REVIEWDESK_PROJECT }}"

# No `concurrency_limit`: Prefect cancels a run whose lease it cannot renew. Writers queue on the project's lock.
deployments:
  # The SQL runs on an ordinary worker. To score on GPU workers, set `scheduler` and `gpu` under [scoring].
  - name: nightly
    entrypoint: reviewdesk.flows.nightly:nightly
    parameters:
      project: "{{ $REVIEWDESK_PROJECT }}"
    schedules:
      # Keep these the same as `schedule` and `timezone` in reviewdesk.toml.
      - cron: "0 2 * * *"
        timezone: UTC
    work_pool:
      name: reviewdesk

  # The other two are nearly all model, and have no schedule. A build never promotes.
  - name: build
    entrypoint: reviewdesk.flows.build:build
    parameters:
      project: "{{ $REVIEWDESK_PROJECT }}"
    work_pool:
      name: reviewdesk-gpu

  - name: explain
    entrypoint: reviewdesk.flows.explain:explain
    parameters:
      project: "{{ $REVIEWDESK_PROJECT }}"
    work_pool:
      name: reviewdesk-gpu
