"""The functions of JMESPath and of Kyverno, one family per module."""
