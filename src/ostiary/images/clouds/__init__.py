"""What Ostiary asks of clouds, key services and Docker's helpers under its own identity.

`services` is the way in. Each service's module imports its SDK at the top, and is imported only in a thread.
"""
