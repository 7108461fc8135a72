"""The port that takes reviews: TLS, routes and replies."""
