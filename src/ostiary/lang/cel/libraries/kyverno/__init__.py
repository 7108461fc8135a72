"""The libraries that Kyverno adds to CEL."""
