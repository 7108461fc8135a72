"""The front: TLS, routing, worker supervision and metrics."""
