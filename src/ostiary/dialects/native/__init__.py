"""Kubernetes' own ValidatingAdmissionPolicy and MutatingAdmissionPolicy, with their bindings."""
