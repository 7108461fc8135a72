"""The two ports: TLS, routes and replies."""
