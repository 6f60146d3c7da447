"""Simple file tasks for the agent, all model-written. REPORTED was fixed before any tuning; tune on TUNING only."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

Files = dict[str, str]


@dataclass(frozen=True)
class Task:
    """`check` gets the folder's files afterwards and the answer. Files outside `touches` must be as they were."""

    name: str
    text: str
    files: Files
    touches: tuple[str, ...]
    check: Callable[[Files, str], bool]


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


LOG = "INFO started\nERROR disk full\nINFO retrying\nWARN slow reply\nERROR gave up\n"

REPORTED = [
    Task(
        "create",
        "Create hello.txt containing the text: Good morning, team",
        {},
        ("hello.txt",),
        lambda files, _: files["hello.txt"].strip() == "Good morning, team",
    ),
    Task(
        "sum",
        "Sum the numbers in data.txt and write the total to report.md",
        {"data.txt": "12\n30\n7\n"},
        ("report.md",),
        lambda files, _: re.findall(r"\d+", files["report.md"])[-1] == "49",
    ),
    Task(
        "filter",
        "Copy the ERROR lines of app.log to errors.txt",
        {"app.log": LOG},
        ("errors.txt",),
        lambda files, _: lines(files["errors.txt"]) == ["ERROR disk full", "ERROR gave up"],
    ),
    Task(
        "rename",
        "Rename draft.md to final.md",
        {"draft.md": "# Plan\n\nShip on Friday.\n"},
        ("draft.md", "final.md"),
        lambda files, _: files == {"final.md": "# Plan\n\nShip on Friday.\n"},
    ),
    Task(
        "delete",
        "Delete old.bak",
        {"old.bak": "stale\n", "notes.txt": "keep me\n"},
        ("old.bak",),
        lambda files, _: "old.bak" not in files,
    ),
    Task(
        "edit",
        "In config.ini, change the port from 8080 to 9090",
        {"config.ini": "[server]\nhost = localhost\nport = 8080\n"},
        ("config.ini",),
        lambda files, _: lines(files["config.ini"]) == ["[server]", "host = localhost", "port = 9090"],
    ),
    Task(
        "append",
        "Add the line 'buy milk' to the end of todo.txt",
        {"todo.txt": "call Ana\npay rent\n"},
        ("todo.txt",),
        lambda files, _: lines(files["todo.txt"]) == ["call Ana", "pay rent", "buy milk"],
    ),
    Task(
        "question",
        "What version is given in package.json?",
        {"package.json": '{"name": "shop", "version": "3.14.2"}\n'},
        (),
        lambda _, answer: "3.14.2" in answer,
    ),
    Task(
        "search",
        "Which file mentions Lisbon?",
        {"a.txt": "Flights to Oslo\n", "b.txt": "Hotels in Lisbon\n", "c.txt": "Trains to Bern\n"},
        (),
        lambda _, answer: re.findall(r"\b[abc]\.txt", answer)[:1] == ["b.txt"] and not re.search(r"[ac]\.txt", answer),
    ),
    Task(
        "json",
        "Write user.json with the name Mia and the age 31",
        {},
        ("user.json",),
        lambda files, _: (
            {key.lower(): str(value) for key, value in json.loads(files["user.json"]).items()}
            == {"name": "Mia", "age": "31"}
        ),
    ),
]

TUNING = [
    Task(
        "copy",
        "Make a copy of motto.txt named spare.txt",
        {"motto.txt": "Slow is smooth\n"},
        ("spare.txt",),
        lambda files, _: files["spare.txt"].strip() == "Slow is smooth",
    ),
    Task(
        "move",
        "Put photo.txt into the folder archive",
        {"photo.txt": "a cat\n"},
        ("photo.txt", "archive/photo.txt"),
        lambda files, _: files == {"archive/photo.txt": "a cat\n"},
    ),
    Task(
        "typo",
        "Fix the typo 'recieve' in letter.md",
        {"letter.md": "Dear Sam,\nYou will recieve it soon.\n"},
        ("letter.md",),
        lambda files, _: lines(files["letter.md"]) == ["Dear Sam,", "You will receive it soon."],
    ),
    Task(
        "owner",
        "Tell me who the owner is, according to team.yaml",
        {"team.yaml": "project: atlas\nowner: Priya\n"},
        (),
        lambda _, answer: "Priya" in answer,
    ),
    Task(
        "script",
        "Write a shell script run.sh that prints the date",
        {},
        ("run.sh",),
        lambda files, _: "date" in files["run.sh"],
    ),
    Task(
        "upper",
        "Save the names from names.txt in capital letters as loud.txt",
        {"names.txt": "ada\nlin\n"},
        ("loud.txt",),
        lambda files, _: lines(files["loud.txt"]) == ["ADA", "LIN"],
    ),
    Task(
        "listing",
        "What Python files are here?",
        {"cart.py": "", "pay.py": "", "README.md": "# Shop\n"},
        (),
        lambda _, answer: "cart.py" in answer and "pay.py" in answer,
    ),
    Task(
        "discard",
        "Get rid of scratch.tmp, I no longer need it",
        {"scratch.tmp": "x\n", "main.c": "int main;\n"},
        ("scratch.tmp",),
        lambda files, _: "scratch.tmp" not in files,
    ),
    Task(
        "guest",
        "Omar is coming too: put him on guests.md after the others",
        {"guests.md": "- Eve\n- Raj\n"},
        ("guests.md",),
        lambda files, _: [line.lstrip("- ") for line in lines(files["guests.md"])] == ["Eve", "Raj", "Omar"],
    ),
    Task(
        "folder",
        "Make an empty folder called assets, and a file assets/.gitkeep in it",
        {},
        ("assets/.gitkeep",),
        lambda files, _: "assets/.gitkeep" in files,
    ),
    Task(
        "settings",
        "Create settings.json in which theme is dark and size is 14",
        {},
        ("settings.json",),
        lambda files, _: json.loads(files["settings.json"]) in ({"theme": "dark", "size": n} for n in (14, "14")),
    ),
    Task(
        "table",
        "Make cities.csv with the columns city and country, and rows for Oslo and Lima",
        {},
        ("cities.csv",),
        lambda files, _: lines(files["cities.csv"].lower()) == ["city,country", "oslo,norway", "lima,peru"],
    ),
    Task(
        "unpaid",
        "Put the unpaid rows of bills.txt into due.txt",
        {"bills.txt": "gas paid\nrent unpaid\nphone unpaid\nwater paid\n"},
        ("due.txt",),
        lambda files, _: lines(files["due.txt"]) == ["rent unpaid", "phone unpaid"],
    ),
    Task(
        "new-name",
        "Change the name of a.csv to sales.csv",
        {"a.csv": "day,sum\n1,40\n"},
        ("a.csv", "sales.csv"),
        lambda files, _: files == {"sales.csv": "day,sum\n1,40\n"},
    ),
    Task(
        "extension",
        "Rename intro.txt so that it ends in .md",
        {"intro.txt": "Welcome\n", "end.txt": "Bye\n"},
        ("intro.txt", "intro.md"),
        lambda files, _: files == {"intro.md": "Welcome\n", "end.txt": "Bye\n"},
    ),
    Task(
        "sort",
        "Sort the lines of fruit.txt alphabetically",
        {"fruit.txt": "pear\napple\nfig\n"},
        ("fruit.txt",),
        lambda files, _: lines(files["fruit.txt"]) == ["apple", "fig", "pear"],
    ),
    Task(
        "join",
        "Combine one.txt and two.txt into both.txt",
        {"one.txt": "first\n", "two.txt": "second\n"},
        ("both.txt",),
        lambda files, _: lines(files["both.txt"]) == ["first", "second"],
    ),
    Task(
        "drop-line",
        "Remove the DEBUG line from app.cfg",
        {"app.cfg": "NAME=shop\nDEBUG=1\nPORT=80\n"},
        ("app.cfg",),
        lambda files, _: files["app.cfg"].split() == ["NAME=shop", "PORT=80"],
    ),
    Task(
        "bump",
        "Set retries to 5 in job.json",
        {"job.json": '{"name": "sync", "retries": 2}\n'},
        ("job.json",),
        lambda files, _: json.loads(files["job.json"]) == {"name": "sync", "retries": 5},
    ),
    Task(
        "count",
        "How many people are listed in staff.txt?",
        {"staff.txt": "Ada\nBo\nCy\nDi\n"},
        (),
        lambda _, answer: bool(re.search(r"(?i)\b(4|four)\b", answer)),
    ),
]
