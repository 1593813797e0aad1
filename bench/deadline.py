"""How long before a two-minute deadline the last checkpoint is in a real S3 server."""

import subprocess
import sys

from measure import ROOT

subprocess.run([sys.executable, "-m", "pytest", "-qs",
                "tests/system/checkpoints/slow_deadline.py"], cwd=ROOT, check=True)
