"""The Python that has current PyTorch, Transformers and Lightning; scripts/test installs it."""

import os
from pathlib import Path

import pytest
from harness import ROOT

PYTHON = Path(os.environ.get("SHAKEDOWN_FRAMEWORKS_PYTHON",
                             ROOT / "build" / "tools" / "frameworks" / "bin" / "python"))

needs_frameworks = pytest.mark.skipif(
    not PYTHON.exists(), reason="micromamba has not installed PyTorch, Transformers and Lightning")
