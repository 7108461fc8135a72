# Gatekeeper: require labels, in Rego
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: neededlabels
spec:
  crd:
    spec:
      names: {kind: NeededLabels}
      validation:
        openAPIV3Schema:
          type: object
          properties:
            labels: {type: array, items: {type: string}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package needed_labels

        violation[{"msg": msg}] {
          label := input.parameters.labels[_]
          not input.review.object.metadata.labels[label]
          msg := sprintf("Add the label %v.", [label])
        }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: NeededLabels
metadata:
  name: team-and-tier
spec:
  match:
    kinds: [{apiGroups: [""], kinds: [Pod]}]
  parameters:
    labels: [team, tier]
--- # the object
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels:
    team: checkout
spec:
  containers:
    - name: app
      image: registry.example.com/web:1.4.2
    - name: proxy
      image: docker.io/library/nginx:latest
