"""Holds the screen to the engine, in a real API server with Ostiary installed.

Each case is a policy of the catalogue or a group of them, set to enforce. Once it is Ready, perturbed objects
are written as dry runs. A webhook of the test's own witnesses each review, and the engine judges that.

- With the gateway cut off, a write that is admitted has passed the screen, so the engine must allow it.
  Any other must have failed on the call to the gateway, and not on an error in a match condition.
- With the gateway in reach, the answer and its warnings must be the engine's.

    python -m tests.screening [--seed N] [--writes N] [PART-OF-A-NAME ...]
"""
