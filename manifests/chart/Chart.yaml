apiVersion: v2
name: ostiary
description: A Kubernetes admission gateway that runs Kyverno, CEL and Gatekeeper policies
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
