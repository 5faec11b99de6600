# Deploy with:
#   prefect work-pool create reviewdesk --type process
#   REVIEWDESK_PROJECT=/path/to/project prefect --no-prompt deploy --all
#   prefect worker start --pool reviewdesk
name: reviewdesk

# The worker runs the installed package, so there is no code to fetch.
pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $REVIEWDESK_PROJECT }}"

deployments:
  - name: nightly
    entrypoint: reviewdesk.flows.nightly:nightly
    parameters:
      project: "{{ $REVIEWDESK_PROJECT }}"
    schedules:
      # Keep these the same as `schedule` and `timezone` in reviewdesk.toml.
      - cron: "0 2 * * *"
        timezone: UTC
    concurrency_limit: 1
    work_pool:
      name: reviewdesk

  # The occlusion audit has no schedule. Start it with: prefect deployment run reviewdesk-explain/explain
  - name: explain
    entrypoint: reviewdesk.flows.explain:explain
    parameters:
      project: "{{ $REVIEWDESK_PROJECT }}"
    concurrency_limit: 1
    work_pool:
      name: reviewdesk

  # A build never promotes. Start it with: prefect deployment run reviewdesk-build/build -p model=model.pt2
  - name: build
    entrypoint: reviewdesk.flows.build:build
    parameters:
      project: "{{ $REVIEWDESK_PROJECT }}"
    concurrency_limit: 1
    work_pool:
      name: reviewdesk
