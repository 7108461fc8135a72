"""The load generator's processes. Importing Locust patches the standard library, so nothing else imports these."""

import locust  # noqa: F401 - before `ssl`, which it patches
