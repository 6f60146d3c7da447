"""Files as the state holds them: text as it is, and anything else in base64."""

import base64
from collections.abc import Iterable, Mapping

from graphwright.files.text import is_text
from graphwright.state import FileArtifact


def artifact_of(path: str, content: bytes, mode: int | None = None) -> FileArtifact:
    if is_text(content):
        artifact = FileArtifact(path=path, content=content.decode())
    else:
        artifact = FileArtifact(path=path, content=base64.b64encode(content).decode(), encoding="base64")
    if mode and mode & 0o100:
        artifact["executable"] = True
    return artifact


def content_of(artifact: FileArtifact) -> bytes:
    text = artifact["content"]
    return base64.b64decode(text) if "encoding" in artifact else text.encode()


def binaries_in(artifacts: Iterable[FileArtifact]) -> dict[str, bytes]:
    return {artifact["path"]: content_of(artifact) for artifact in artifacts if "encoding" in artifact}


def artifacts_of(texts: Mapping[str, str], binaries: Mapping[str, bytes]) -> list[FileArtifact]:
    artifacts = [FileArtifact(path=path, content=text) for path, text in texts.items()]
    return [*artifacts, *(artifact_of(path, content) for path, content in binaries.items())]
