"""Builds and runs the long-lived processes, `serve`, `worker` and `controller`, from their settings."""
