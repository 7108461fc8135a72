apiVersion: constraints.gatekeeper.sh/v1beta1
kind: $kind
metadata:
  name: $name
spec:
  # dryrun only reports. Change it to deny once `ostiary plan` finds nothing in the way.
  enforcementAction: dryrun
  match:
    kinds:
      - apiGroups: [""]
        kinds: [Pod]
  parameters:
    label: team
