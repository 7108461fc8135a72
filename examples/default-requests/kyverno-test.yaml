apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: default-requests
policies: [policy.yaml]
resources: [resources.yaml]
results:
  - policy: default-requests
    isMutatingPolicy: true
    kind: Pod
    resources: [bare, partial, limited]
    result: pass
    patchedResources: patched.yaml
  - policy: default-requests
    isMutatingPolicy: true
    kind: Pod
    resources: [dns]
    result: skip
