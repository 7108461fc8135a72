"""JMESPath in Kyverno's dialect, and the `{{ }}` templates that embed it."""
