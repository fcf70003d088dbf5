import json
import subprocess
import sys
from pathlib import Path

PARLOUR = str(Path(sys.executable).with_name("parlour"))


def parlour(*arguments, stdin=b"", **options):
    """Runs the real command, in the profile that PARLOUR_HOME names."""
    done = subprocess.run(
        [PARLOUR, *map(str, arguments)], input=stdin, capture_output=True, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert "Traceback" not in done.stderr
    return done


def parlour_json(*arguments, **options):
    done = parlour(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments, **options):
    done = parlour(*arguments, **options)
    assert done.returncode != 0
    assert "unexpected" not in done.stderr
    return done.stderr
