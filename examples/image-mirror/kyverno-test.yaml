apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: image-mirror
policies: [policy.yaml]
resources: [resources.yaml]
results:
  - policy: image-mirror
    isMutatingPolicy: true
    kind: Pod
    resources: [mixed]
    result: pass
    patchedResources: patched.yaml
  - policy: image-mirror
    isMutatingPolicy: true
    kind: Pod
    resources: [own]
    result: skip
