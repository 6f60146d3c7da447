import asyncio
import json
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from graphwright.errors import ModelAccessError
from graphwright.models import open_gateway
from tests.models.helpers import SCHEMA, ask, profile_of

TINY = "embedded:HuggingFaceTB/SmolLM2-135M-Instruct"


def test_a_damaged_model_file_gives_one_line_and_prints_nothing(tmp_path, capfd):
    (tmp_path / "bad.gguf").write_bytes(b"not a model")
    with pytest.raises(ModelAccessError, match=r"\Athe embedded model cannot start: .*bad\.gguf.*\Z"):
        profile_of(open_gateway(str(tmp_path / "bad.gguf")))
    assert capfd.readouterr() == ("", "")


def test_cancelling_the_start_ends_the_child(tmp_path):
    (tmp_path / "any.gguf").touch()
    gateway = open_gateway(str(tmp_path / "any.gguf"))

    async def run():
        start = asyncio.ensure_future(gateway.profile())
        await asyncio.sleep(0)
        child = gateway._backend._process
        start.cancel()
        await asyncio.wait([start])
        return child

    assert asyncio.run(run()).poll() is not None


@pytest.mark.embedded
def test_a_real_model_writes_code_behind_a_key_and_is_restarted_after_a_crash(capfd):
    with open_gateway(TINY) as gateway:
        profile = profile_of(gateway)
        assert (profile.small, profile.prefill, profile.tool_calling) == (True, True, False)
        options = {"prefill": "```python\n", "stop": ["```"], "temperature": 0, "max_tokens": 80}
        reply = ask(gateway, "Write add(a,b) in Python", **options)
        assert reply.complete
        assert "a + b" in reply.text
        again = ask(gateway, "Write add(a,b) in Python", **options)
        assert again.message.usage_metadata["input_token_details"]["cache_read"] > 20
        assert set(json.loads(ask(gateway, "Capital of France?", schema=SCHEMA, temperature=0).text)) == {"a"}
        assert not ask(gateway, "Count to fifty.", max_tokens=3).complete

        keyless = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with pytest.raises(urllib.error.HTTPError, match="401"):
            keyless.open(f"{gateway._backend.access[0]}/chat/completions", b"{}")

        gateway._backend._process.kill()
        with pytest.raises(ModelAccessError, match="ended"):
            ask(gateway)
        assert ask(gateway, max_tokens=3).text
        child = gateway._backend._process
    assert child.poll() is not None
    assert capfd.readouterr() == ("", "")


@pytest.mark.embedded
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_server_does_not_outlive_a_killed_parent():
    program = f"""
import asyncio, os
from graphwright.models import open_gateway
gateway = open_gateway({TINY!r})
asyncio.run(gateway.profile())
print(gateway._backend._process.pid, flush=True)
os.kill(os.getpid(), 9)
"""
    child = int(subprocess.run([sys.executable, "-c", program], capture_output=True, check=False).stdout)

    def alive():
        try:
            return "zombie" not in Path(f"/proc/{child}/status").read_text()
        except OSError:
            return False

    for _ in range(100):
        if alive():
            time.sleep(0.1)
    assert not alive()
