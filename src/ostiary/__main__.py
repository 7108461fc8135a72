"""Lets `python -m ostiary` stand for the `ostiary` command."""

from ostiary.cli.main import main

raise SystemExit(main())
