apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: sidecar
policies: [policy.yaml]
resources: [resources.yaml]
results:
  - policy: sidecar
    isMutatingPolicy: true
    kind: Pod
    resources: [asks, has-it]
    result: pass
    patchedResources: patched.yaml
  - policy: sidecar
    isMutatingPolicy: true
    kind: Pod
    resources: [silent]
    result: skip
