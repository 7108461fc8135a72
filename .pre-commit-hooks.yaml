# docs/ci.md explains these. Each reads whole folders, since one changed file can alter the verdict on another.
- id: ostiary-apply
  name: ostiary apply
  description: Judge manifests by policies.
  entry: ostiary apply
  args: [policies, --resource, manifests]
  language: python
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
  require_serial: true

- id: ostiary-lint
  name: ostiary lint
  description: Find policies that are broken, or that load but hurt.
  entry: ostiary lint
  args: [policies]
  language: python
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
  require_serial: true

- id: ostiary-test
  name: ostiary test
  description: Run the policies' test suites.
  entry: ostiary test --require-tests --fail-only
  args: [.]
  language: python
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false
  require_serial: true
