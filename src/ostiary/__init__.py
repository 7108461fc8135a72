"""Ostiary: a Kubernetes admission gateway that runs policies as compiled Python."""
