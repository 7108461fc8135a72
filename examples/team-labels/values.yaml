apiVersion: cli.kyverno.io/v1alpha1
kind: Values
namespaces:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels: {team: payments, cost-centre: cc-410, tier: gold}
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: lab
