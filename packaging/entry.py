"""The bundle's one program. It is also each worker, since a bundle has no interpreter to start."""

import os
import sys

# The bundle's libraries must not leak into the system's programs: a browser, a voice, a server.
# This process keeps them, and a worker sets them up again.
if original := os.environ.get("LD_LIBRARY_PATH_ORIG"):
    os.environ["LD_LIBRARY_PATH"] = original
else:
    os.environ.pop("LD_LIBRARY_PATH", None)
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

if sys.stdout is None:  # the windowed program on Windows
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115

from parlour_launcher import main

main()
