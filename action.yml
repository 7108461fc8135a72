name: Ostiary apply
description: Judge Kubernetes manifests by Kyverno, CEL and Gatekeeper policies, and annotate what fails.

inputs:
  policies:
    description: Files, folders or URLs, one to a line.
    required: true
  resources:
    description: Files or folders of manifests, one to a line.
    required: true
  args:
    description: More words for `ostiary apply`, one to a line.
    default: ""
  sarif-file:
    description: Also write a SARIF log to this file.
    default: ""
  junit-file:
    description: Also write a JUnit report to this file.
    default: ""

outputs:
  result:
    description: pass, violation, rule-error, invalid-input, broken-policy, missing-input or failed.
    value: ${{ steps.apply.outputs.result }}

# Inputs reach the shell only as environment variables, so that they stay text.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - name: Install Ostiary
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/ostiary"
        "$RUNNER_TEMP/ostiary/bin/pip" install --quiet \
          --constraint "$GITHUB_ACTION_PATH/requirements-dev.txt" "${GITHUB_ACTION_PATH}[images]"
    - id: apply
      name: Judge the manifests
      shell: bash
      env:
        POLICIES: ${{ inputs.policies }}
        RESOURCES: ${{ inputs.resources }}
        ARGS: ${{ inputs.args }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        JUNIT_FILE: ${{ inputs.junit-file }}
      run: bash "$GITHUB_ACTION_PATH/.github/apply.sh" "$RUNNER_TEMP/ostiary/bin/ostiary"
