# Apply this before the constraint, since it defines the constraint's kind.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: $template
spec:
  crd:
    spec:
      names:
        kind: $kind
      validation:
        openAPIV3Schema:
          type: object
          properties:
            label:
              type: string
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package required_label

        # Each message is one violation. A good object gives none.
        violation[{"msg": msg}] {
          label := input.parameters.label
          object.get(input.review.object, ["metadata", "labels", label], "") == ""
          msg := sprintf("Every Pod needs a %v label.", [label])
        }
