"""Kyverno's CEL policies, in the API group policies.kyverno.io."""
