"""Kyverno's classic API: ClusterPolicy, Policy, the cleanup policies and their exceptions."""
