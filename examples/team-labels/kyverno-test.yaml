apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: team-labels
policies: [policy.yaml]
resources: [resources.yaml]
variables: values.yaml
results:
  - policy: team-labels
    isMutatingPolicy: true
    kind: Pod
    resources: [till]
    result: pass
    patchedResources: patched.yaml
  - policy: team-labels
    isMutatingPolicy: true
    kind: Pod
    resources: [experiment]
    result: skip
