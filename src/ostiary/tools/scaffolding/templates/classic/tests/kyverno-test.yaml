apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: $name
policies: [../policy.yaml]
resources: [good.yaml, bad.yaml]
results:
  - policy: $name
    rule: team-label
    kind: Pod
    resources: [good]
    result: pass
  - policy: $name
    rule: team-label
    kind: Pod
    resources: [bad]
    result: fail
