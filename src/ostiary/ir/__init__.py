"""The one form that every policy is compiled into."""
