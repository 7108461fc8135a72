"""Tells how objects in the cluster change, and who or what changed them."""
