# The README's test command, on each system. `.ci/run` is the longer check, for Debian.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep line endings as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      - name: Install a sandbox and strace
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update --quiet
          sudo apt-get install --quiet --yes bubblewrap strace
          # Ubuntu lets no ordinary user make a namespace otherwise.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install make
        if: runner.os == 'Windows'
        run: command -v make || choco install --no-progress make
      # With CI set, a test fails where it would skip for want of what only Linux has.
      - run: env -u CI make test PYTHON=python
