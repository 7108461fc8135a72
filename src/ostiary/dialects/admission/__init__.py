"""The parts of Kubernetes' CEL admission policies, which the other dialects borrow."""
