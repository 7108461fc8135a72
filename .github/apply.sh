#!/usr/bin/env bash
# The last step of action.yml. It takes the `ostiary` program, and the Action's inputs from the environment.
set -euo pipefail

program="$1"
words=()

# Adds each line of $2 that is not blank as one word, after the prefix $1.
add_lines() {
  while read -r line; do
    [[ -z $line ]] || words+=("$1$line")
  done <<<"${2//$'\r'/}"
}

add_lines "" "$POLICIES"
# A path is never a flag.
words=("${words[@]/#-/./-}")
add_lines --resource= "$RESOURCES"
add_lines "" "$ARGS"

log="$(mktemp -p "$RUNNER_TEMP")"
apply() {
  "$program" apply --detailed-exit-codes "--output-format=$1" "${words[@]}" </dev/null 2>"$log"
}

save() {
  [[ -n $2 ]] || return 0
  mkdir -p -- "$(dirname -- "$2")"
  apply "$1" >"$2" || code=$?
}

code=0
save sarif "$SARIF_FILE"
save junit "$JUNIT_FILE"
apply github || code=$?

# The log quotes manifests, and the runner would obey a command in one.
token="$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')"
echo "::stop-commands::$token"
cat "$log"
echo "::$token::"

results=([0]=pass [3]=violation [4]=rule-error [5]=invalid-input [6]=broken-policy [7]=missing-input)
echo "result=${results[code]-failed}" >>"$GITHUB_OUTPUT"
exit "$code"
