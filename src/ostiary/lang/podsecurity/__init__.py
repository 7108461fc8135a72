"""The Pod Security Standards, with Kyverno's exclusions."""
