"""Verifies and pins images: by requirements (`objects`), or by CEL that keeps a `ledger`."""
