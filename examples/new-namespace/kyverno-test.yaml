apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata:
  name: new-namespace
policies: [policy.yaml]
resources: [resources.yaml]
results:
  - policy: new-namespace
    isGeneratingPolicy: true
    kind: Namespace
    resources: [shop]
    result: pass
    generatedResource: generated.yaml
  - policy: new-namespace
    isGeneratingPolicy: true
    kind: Namespace
    resources: [scratch]
    result: skip
