# Linted, but never run: docs/releasing.md says what was.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  OSTIARY_TOOLS: /tmp/ostiary/tools

jobs:
  test:
    strategy:
      matrix:
        python: ["3.11", "3.14"]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Hold the tag to the chart's version
        run: |
          grep -Fx "appVersion: ${GITHUB_REF_NAME#v}" manifests/chart/Chart.yaml
      - run: make lint test

  publish:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
      id-token: write # cosign signs with this workflow's identity
    outputs:
      image: ${{ steps.publish.outputs.image }}
      chart: ${{ steps.publish.outputs.chart }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the tools
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq buildah qemu-user-static
          micromamba create -y -q -p "$OSTIARY_TOOLS" -c conda-forge cosign=3 kubernetes-helm=4 syft
          echo "$OSTIARY_TOOLS/bin" >>"$GITHUB_PATH"
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        # buildah, Helm and syft read the file that this writes.
        run: cosign login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - id: publish
        name: Build, push and sign
        env:
          PLATFORMS: linux/amd64,linux/arm64
        run: |
          out="$(mktemp -d)"
          .ci/publish "ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" "$out"
          for name in image chart; do
            cosign verify "$(<"$out/$name")" --certificate-identity "$GITHUB_SERVER_URL/$GITHUB_WORKFLOW_REF" \
              --certificate-oidc-issuer https://token.actions.githubusercontent.com
            echo "$name=$(<"$out/$name")" >>"$GITHUB_OUTPUT"
          done

  try:
    needs: publish
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the tools
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq buildah bubblewrap
          micromamba create -y -q -p "$OSTIARY_TOOLS" -c conda-forge \
            kubernetes-server=1.34 kubernetes-client=1.34 etcd cosign=3 kubernetes-helm=4
          make .venv/.development
      - name: Run the published image on a real control plane
        env:
          TOKEN: ${{ github.token }}
          IMAGE: ${{ needs.publish.outputs.image }}
          CHART: ${{ needs.publish.outputs.chart }}
        run: |
          sudo "$OSTIARY_TOOLS/bin/cosign" login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          sudo --preserve-env=OSTIARY_TOOLS .venv/bin/python -m tests.image --published "$IMAGE" "$CHART"
