"""What `apply` tells a CI pipeline: where each problem is, and of which kind."""
