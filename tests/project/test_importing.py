import os
import subprocess
import sys

import pytest

import graphwright
from tests.project import import_everything


def test_importing_reads_writes_and_prints_nothing(ws):
    (ws / ".env").write_text("OPENAI_API_KEY=unread\n")
    folders = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME", "GRAPHWRIGHT_CACHE_DIR"), str(ws))
    command = [sys.executable, "-P", import_everything.__file__]
    done = subprocess.run(command, cwd=ws, env=os.environ | folders, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [path.name for path in ws.iterdir()] == [".env"]


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="build_grahp"):
        _ = graphwright.build_grahp
