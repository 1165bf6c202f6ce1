"""Running the example in examples/node."""

import json
import shutil
import subprocess

import pytest

from tests.helpers import ROOT

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="It needs Node.js.")


def scored_in_node(file, requests):
    """`make test` installs the example's package."""
    lines = "".join(f"{json.dumps(request)}\n" for request in requests)
    command = ["node", ROOT / "examples/node/score.mjs", file]
    done = subprocess.run(command, input=lines, capture_output=True, encoding="utf-8", check=False)
    answers = list(map(json.loads, done.stdout.split("\n")[:-1]))
    assert (len(answers), done.stderr) == (len(requests), "")
    assert done.returncode == any("error" in answer for answer in answers)
    return answers
