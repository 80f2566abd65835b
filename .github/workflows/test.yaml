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
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # The upgrade tests start from earlier releases.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow the private namespaces in which the image is tested
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  laptops:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make test-unit
      - name: Download the programs, place Pods in the sandbox, and simulate
        run: .venv/bin/schedop sandbox --once
      - name: Show which processor the downloaded scheduler is for
        if: runner.os == 'macOS'
        run: |
          kind="$(file --brief ~/Library/Caches/schedop/kubernetes-server-*/bin/kube-scheduler)"
          echo "$kind"
          if [[ "$kind" != *x86_64* ]]; then
            echo "::notice::The scheduler is no Intel program, so the manual need not ask for Rosetta."
          fi

  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: helm/kind-action@v1
        with:
          version: v0.30.0
          kubectl_version: v1.34.3
          install_only: true
      - run: make test-kind
      - uses: actions/upload-artifact@v7
        if: failure()
        with:
          name: kind-logs
          path: kind-logs
