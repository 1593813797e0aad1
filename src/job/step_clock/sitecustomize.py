"""Starts the step clock, and then gives way to the job's own module of this name.

Every Python of the job runs this, whatever its version, so nothing here may fail or print. It is
installed as usercustomize too, in case the job puts a sitecustomize of its own ahead of it.
"""

import os
import sys

try:
    __import__("shakedown_step_clock")
except Exception:
    pass

folder, path, ours = os.path.dirname(__file__), list(sys.path), sys.modules.pop(__name__)
sys.path[:] = [entry for entry in path if entry != folder]
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
    sys.modules[__name__] = ours
finally:
    # Python looks for usercustomize after this.
    if folder in path and __name__ == "sitecustomize":
        sys.path.append(folder)
