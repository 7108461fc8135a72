"""Notary Project signatures, checked as Notation does at its `strict` level. Slow to import."""
