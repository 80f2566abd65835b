name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  sandbox:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # The upgrade tests start from earlier releases.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Allow the private namespaces in which the image is tested
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: helm/kind-action@v1
        with:
          version: v0.30.0
          kubectl_version: v1.34.3
          install_only: true
      - run: make test-kind
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: kind-logs
          path: kind-logs
