"""`ostiary play`: the page talks to `server`, which has `sandbox` run `judging` in a process with limits."""
