name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        node: [20, 24]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
      - run: npm install --global npm@11
      - run: npm test
      - run: npm run test:install

  # The steps of .ci/run but the conformance suite, whose data is kept outside the repository.
  peers:
    runs-on: ubuntu-latest
    container:
      image: python:3.11-bookworm
      # The swarm tests create network namespaces.
      options: --privileged --init --shm-size 2g
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: npm install --global npm@11
      - run: bash .ci/system-packages
      - run: npm run setup
      - run: npm run test:interop
      - run: npm run test:browser
