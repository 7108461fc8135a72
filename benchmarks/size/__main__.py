import sys

from benchmarks.harness import Report
from benchmarks.size import PARTS, run

run(report := Report(), int(sys.argv[1]), sys.argv[2:] or PARTS)
raise SystemExit(bool(report.missed))
