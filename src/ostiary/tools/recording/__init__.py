"""Recordings of admission traffic: their format, their redaction and their writer."""
