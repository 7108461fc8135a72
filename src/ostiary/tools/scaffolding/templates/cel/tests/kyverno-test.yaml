apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: $name
policies: [../policy.yaml]
resources: [good.yaml, bad.yaml]
results:
  - policy: $name
    isValidatingPolicy: true
    kind: Pod
    resources: [good]
    result: pass
  - policy: $name
    isValidatingPolicy: true
    kind: Pod
    resources: [bad]
    result: fail
