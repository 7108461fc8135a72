"""Describes the fields of policies, for editors and for the chart's CRDs."""
