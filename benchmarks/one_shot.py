"""The baseline: ask once for the whole project as a JSON array, and write it unchecked.

    python -m benchmarks.one_shot REQUIREMENT FOLDER

The server, key and model come from OPENAI_BASE_URL, OPENAI_API_KEY and OPENAI_MODEL.
"""

import json
import os
import sys
from pathlib import Path

from langchain_openai import ChatOpenAI

ROLE = "You are a senior Python engineer. Answer with the project's files as a JSON array, without Markdown."
EXAMPLE = json.dumps([{"path": name, "content": "file content"} for name in ("main.py", "requirements.txt")])


def generate(requirement: str, folder: Path) -> None:
    model = ChatOpenAI(model=os.environ["OPENAI_MODEL"], base_url=os.environ["OPENAI_BASE_URL"], temperature=0.1)
    answer = model.invoke([("system", ROLE), ("user", f"Requirement:\n{requirement}\n\nOutput format:\n{EXAMPLE}")])
    for artifact in json.loads(answer.text):
        path = (folder / artifact["path"]).resolve()
        if folder in path.parents:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(artifact["content"], encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    generate(sys.argv[1], Path(sys.argv[2]).resolve())
