"""What `serve` keeps in a cluster: certificates, registration, status and the check on policies."""
