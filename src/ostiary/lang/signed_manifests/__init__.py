"""Manifests signed as by `kubectl sigstore sign`: what was signed, and how an object differs from it."""
