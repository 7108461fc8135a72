"""Image registries, and the verification of what cosign stores in them."""
