"""Small templates of both kinds."""

import json
import subprocess

import yaml

PNG = b"\x89PNG\r\n\x1a\n\x00\x00{{ x }}\xff"
HOSTILE = [
    "{{ 7*7 }} {% endraw %} {# c #}",
    "$(touch pwned) `touch pwned`; touch pwned",
    "'; touch pwned; ' \"; touch pwned; \" \\",
    "a touch pwned",
    "R&D <it's> * ~\ntouch pwned",
]


def write(root, files):
    for path, content in files.items():
        file = root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        if path.removesuffix(".jinja").endswith(".sh"):
            file.chmod(0o755)
    return root


def copier_template(root, settings, files, answers_file=True):
    answers = {"{{ _copier_conf.answers_file }}.jinja": "{{ _copier_answers | to_nice_yaml }}"} if answers_file else {}
    return write(root, {"copier.yml": yaml.safe_dump(settings, sort_keys=False), **answers, **files})


def cookiecutter_template(root, settings, files, hooks=None):
    project = {f"{{{{cookiecutter.slug}}}}/{path}": content for path, content in files.items()}
    scripts = {f"hooks/{name}": content for name, content in (hooks or {}).items()}
    return write(root, {"cookiecutter.json": json.dumps({"slug": "app", **settings}), **project, **scripts})


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@localhost", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, tag=None):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "-m", "change")
    if tag:
        git(folder, "tag", tag)


def tree(root):
    """Each file's bytes and mode."""
    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): (path.read_bytes(), path.stat().st_mode & 0o777) for path in files}
