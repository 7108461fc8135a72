"""The workers: their processes, their streams, and which policies each one holds."""
