apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: $name
spec:
  rules:
    - name: team-label
      # A rule for Pods also covers Deployments and the other controllers that make Pods.
      match:
        any:
          - resources:
              kinds: [Pod]
      validate:
        # Audit only reports. Change it to Enforce once `ostiary plan` finds nothing in the way.
        failureAction: Audit
        message: Every Pod needs a team label.
        # A good object has this shape. "?*" is any text that is not empty.
        pattern:
          metadata:
            labels:
              team: "?*"
