"""The checkout's command line: `graphwright`, bound to this folder's `workspace/` and `.env`."""

import sys
from pathlib import Path

from graphwright.cli import main

EXAMPLE = "生成一个 FastAPI Hello World 项目，包含 main.py 和 requirements.txt"

if __name__ == "__main__":
    main(sys.argv[1:], home=Path(__file__).parent, example=EXAMPLE)
