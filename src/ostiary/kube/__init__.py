"""A thin Kubernetes client: requests, discovery, watches and leases."""
