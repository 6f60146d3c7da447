"""Real specifications, with their reference code replayed as a model's plan and bodies. Every file must come out.

python -m benchmarks.spec_replay FOLDER [--verify] [--only NAME ...]

FOLDER holds a specification `NAME.md` beside each reference project `NAME/`. The plan lists the reference's text
files, less those that no model may write: secrets, locks and binaries. A link stands for the file that it leads to.
A fenced block cannot carry a file's kind of line end or blank lines at its ends, so those are not compared.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.project_folders import files, text
from graphwright import build_graph, limits
from graphwright.files import is_protected
from graphwright.new.placing import is_binary, is_lock
from graphwright.phrases import fenced
from graphwright.testing import ScriptedModel


def reference(folder: Path) -> dict[str, str]:
    def is_inside(path: str) -> bool:
        return (folder / path).is_file() and (folder / path).resolve().is_relative_to(folder.resolve())

    paths = [path for path in files(folder) if not (is_protected(path) or is_binary(path) or is_lock(path))]
    texts = {
        path: text((folder / path).resolve())
        for path in paths
        if is_inside(path) and (folder / path).stat().st_size <= limits.TEXT_FILE_BYTES
    }
    return {path: content for path, content in texts.items() if content is not None}


def replaying(project: dict[str, str]) -> ScriptedModel:
    rows = [[path, "as specified" if content else "empty"] for path, content in project.items()]

    def respond(messages: list) -> str:
        wanted = re.search(r"(?m)^Write (.+)$", messages[-1].text)
        return _as_reply(project[wanted[1]]) if wanted else "UNCHANGED"

    return ScriptedModel(replies=[{"packages": [], "files": rows, "examples": []}], respond=respond)


def _as_reply(content: str) -> str:
    lacks_newline = content.rpartition("\n")[2].strip()
    return fenced(f"{content}\n\\ No newline at end of file" if lacks_newline else content.removesuffix("\n"), "")


def _plain(content: str) -> str:
    return re.sub(r"\n\s*\Z", "\n", content.replace("\r\n", "\n")).lstrip("\n")


def replay(spec: Path, verify: bool) -> dict[str, object]:
    project, requirement = reference(spec.with_suffix("")), spec.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        result = build_graph(replaying(project), folder, verify=verify).invoke({"requirement": requirement})
        written = {path: text(Path(folder, path)) or "" for path in result["written_files"]}
    return {
        "name": spec.stem,
        "characters": len(requirement),
        "files": len(project),
        "status": result["status"],
        "missing": [path for path in project if path not in written],
        "altered": [path for path in project if path in written and _plain(written[path]) != _plain(project[path])],
        "added": [path for path in written if path not in project],
        "not replayed": [path for path in files(spec.with_suffix("")) if path not in project],
        "errors": result["errors"][:5],
        "input tokens": result["usage"]["input_tokens"],
        "CPU seconds": round(time.process_time() - began, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verify", action="store_true", help="also judge each project")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="replay just these")
    options = parser.parse_args()
    specs = [spec for spec in sorted(options.folder.glob("*.md")) if spec.stem in (options.only or [spec.stem])]
    if not specs:
        parser.error(f"{options.folder} holds no NAME.md")
    whole = 0
    for spec in specs:
        row = replay(spec, options.verify)
        whole += not (row["missing"] or row["altered"])
        print(json.dumps(row, ensure_ascii=False), flush=True)
    print(f"{whole} of {len(specs)} came out with the reference's files")
    sys.exit(whole < len(specs))


if __name__ == "__main__":
    main()
