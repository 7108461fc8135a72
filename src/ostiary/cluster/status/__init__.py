"""What the cluster is told about each policy: its status, and the CRDs of constraints."""
