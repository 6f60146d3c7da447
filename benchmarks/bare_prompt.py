"""The peer to beat on a small model: one request for each named file, at temperature 0, begun with a code fence.

    python -m benchmarks.bare_prompt REQUIREMENT FOLDER

It runs and checks nothing. The server, key and model come from OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL.
"""

import os
import re
import sys
from pathlib import Path

import httpx

FENCE = "```python\n"


def generate(requirement: str, folder: Path) -> None:
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with httpx.Client(base_url=os.environ["OPENAI_BASE_URL"], headers=headers, timeout=None, trust_env=False) as server:
        for name in dict.fromkeys(re.findall(r"(?a)(?:\w+/)*\w+\.py\b", requirement)) or ["main.py"]:
            question = {"role": "user", "content": f"{requirement}\n\nWrite the complete {name}."}
            request = {"model": os.environ["OPENAI_MODEL"], "temperature": 0, "stop": ["```"]}
            request["messages"] = [question, {"role": "assistant", "content": FENCE}]
            answer = server.post("chat/completions", json=request).raise_for_status().json()
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(answer["choices"][0]["message"]["content"].removeprefix(FENCE), "utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    generate(sys.argv[1], Path(sys.argv[2]).resolve())
