"""The ValidatingPolicy of kyverno-json, which judges any JSON payload with assertion trees."""
