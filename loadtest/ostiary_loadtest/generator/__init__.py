"""The load generator's processes. Importing Locust patches the standard library, so nothing else imports these."""

import logging

# Locust turns its deprecation warnings on as it is imported. They are for us, and nothing that a user can mend.
logging.captureWarnings(True)

import locust  # noqa: E402, F401 - before `ssl`, which it patches
