"""Rows from JSON, JSON Lines, YAML and Python values."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import yaml

from graphwright.batch.labels import bare, field_named, is_requirement, is_stand_in, may_be_requirement
from graphwright.batch.rows import Remarks, Row, Unreadable
from graphwright.errors import LimitError

ANSWER_VALUES = 10_000

Numbered = Sequence[tuple[int, object]]

_ANSWER_LEVELS = 32
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_NEXT_RECORD = re.compile(r"^\{", re.MULTILINE)
_CUT_BY_HASH = re.compile(r"[ \t]+(#\w+)")
# A string, or else what people type although JSON forbids it: a comment, or a comma before a closing bracket.
_STRING_OR_EXTRA = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|(?://|#)[^\n]*|,(?=\s*[\]}])', re.DOTALL)
_YAML_LINE_START = re.compile(r"^[ \xa0-]*(\w+:\xa0)?", re.MULTILINE)
_JOB_LISTS = {"jobs", "projects", "batch"}
_PLAIN_LISTS = {"apps", "data", "entries", "ideas", "items", "records", "rows", "services"}


@dataclass(frozen=True, slots=True)
class _Object:
    """As pairs, so that a key given twice is seen."""

    pairs: Sequence[tuple[object, object]]
    line: int | None = None


@dataclass(frozen=True, slots=True)
class _List:
    """A YAML list, whose entries are known by their lines."""

    entries: Numbered


def rows_of(entries: Iterable[tuple[int, object]], remarks: Remarks) -> Iterator[Row]:
    """Rows from numbered values, each an object or a bare requirement."""
    for number, entry in entries:
        if isinstance(entry, _Object):
            yield Row(number, entry.pairs)
        elif isinstance(entry, Mapping):
            yield Row(number, list(entry.items()))
        elif isinstance(entry, str | Unreadable):
            yield Row(number, [("requirement", entry)])
        else:
            remarks.problem(number, 'expected an object with a "requirement", or a string')


def read_json(text: str, remarks: Remarks) -> Iterator[Row]:
    """JSON and JSON Lines alike: one list of jobs, or jobs one after another."""
    values = list(_json_values(_STRING_OR_EXTRA.sub(lambda found: found[1] or " ", text), remarks))
    return rows_of(_jobs_in(*values[0], remarks) if len(values) == 1 else values, remarks)


def read_yaml(text: str, remarks: Remarks) -> Iterator[Row]:
    """Each document is a job or a list of jobs."""
    text = _YAML_LINE_START.sub(lambda start: start[0].replace("\xa0", " "), text)  # as copied from a web page
    values = _YamlValues(text)
    try:
        documents = [(_line(node), values.of(node)) for node in yaml.compose_all(text, yaml.SafeLoader)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = "indent with spaces, and put quotes around text that holds ': '"
        raise remarks.refusal(line, f"not valid YAML ({error.problem}); {advice}") from error
    except yaml.reader.ReaderError as error:
        raise remarks.refusal(text.count("\n", 0, error.position) + 1, f"not valid YAML ({error.reason})") from error
    except RecursionError:
        raise remarks.refusal(1, "YAML is nested too deeply") from None
    jobs = [job for line, value in documents if value is not None for job in _jobs_in(line, value, remarks)]
    return rows_of(jobs, remarks)


def _jobs_in(number: int, value: object, remarks: Remarks) -> Numbered:
    """A whole document: a list of jobs, a wrapper such as `{"jobs": [...]}`, jobs by name, or one job."""
    if (entries := _entries(value)) is not None:
        return entries
    if not isinstance(value, _Object):
        return [(number, value)]
    texts = [key for key, inner in value.pairs if isinstance(inner, str | Unreadable)]
    if any(map(is_requirement, texts)) or (any(map(remarks.makes_a_job, texts)) and not _has_job_list(value)):
        return [(number, value)]
    lists = [(key, entries) for key, inner in value.pairs if (entries := _entries(inner) or _by_name(inner, remarks))]
    certain = [entries for key, entries in lists if bare(key) in _JOB_LISTS or _has_requirements(entries)]
    likely = [entries for key, entries in lists if _may_list_jobs(key, entries)]
    describes_one_project = any(is_stand_in(key) or field_named(key) or bare(key) == "title" for key in texts)
    if len(certain) == 1:
        return certain[0]
    if len(likely) == 1 and not certain and not describes_one_project:
        return likely[0]
    if certain or likely or (lists and not any(map(is_stand_in, texts))):
        keys = ", ".join(f'"{key}"' for key, _ in lists[:5])
        raise remarks.refusal(
            number, f'one job, or a job for each item of {keys}? Give it a "requirement" text, or one list named "jobs"'
        )
    return _by_name(value, remarks) or [(number, value)]


def _has_job_list(value: _Object) -> bool:
    return any(bare(key) in _JOB_LISTS and isinstance(inner, _Object | _List | list) for key, inner in value.pairs)


def plain(value: object, convert: Callable[[object], object]) -> object:
    """A field's value as lists and dicts, with each single value in it converted."""
    seen = count(1)  # through aliases, a few lines of YAML can stand for any number of values

    def of(value: object, depth: int) -> object:
        if next(seen) > ANSWER_VALUES or depth > _ANSWER_LEVELS:
            raise LimitError(f"an answer is past the limit of {ANSWER_VALUES:,} values or {_ANSWER_LEVELS} levels")
        if isinstance(value, _Object | Mapping):
            pairs = value.pairs if isinstance(value, _Object) else value.items()
            return {str(key): of(inner, depth + 1) for key, inner in pairs}
        if (entries := _entries(list(value) if isinstance(value, tuple) else value)) is not None:
            return [of(inner, depth + 1) for _, inner in entries]
        return convert(value)

    return of(value, 0)


def _entries(value: object) -> Numbered | None:
    if isinstance(value, _List):
        return value.entries
    return list(enumerate(value, 1)) if isinstance(value, list) else None


def _by_name(value: object, remarks: Remarks) -> Numbered:
    """The jobs of `{"cart": {"requirement": ...}, ...}`. Empty for any other shape."""
    jobs = []
    for place, (name, job) in enumerate(value.pairs if isinstance(value, _Object) else (), 1):
        if not isinstance(job, _Object) or not any(map(remarks.may_start_a_job, _keys(job))):
            return []
        is_named = "name" in map(field_named, _keys(job))
        jobs.append((job.line or place, job if is_named else _Object([("name", name), *job.pairs])))
    return jobs


def _keys(value: object) -> list[object]:
    return [key for key, _ in value.pairs] if isinstance(value, _Object) else []


def _has_requirements(entries: Numbered) -> bool:
    return any(is_requirement(key) for _, entry in entries for key in _keys(entry))


def _may_list_jobs(key: object, entries: Numbered) -> bool:
    if bare(key) in _PLAIN_LISTS or may_be_requirement(key):
        return True
    return bare(key) != "features" and any(map(is_stand_in, _keys(entries[0][1])))


def _json_values(text: str, remarks: Remarks) -> Iterator[tuple[int, object]]:
    decoder = json.JSONDecoder(object_pairs_hook=_Object, parse_int=str, parse_float=str, strict=False)
    line, counted = 1, 0
    start = _NEXT_VALUE.search(text)
    while start:
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            remarks.problem(
                line, f"not valid JSON ({error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno})"
            )
            start = _NEXT_RECORD.search(text, counted + 1) if start[0] != "[" else None
        except RecursionError:
            remarks.problem(line, "JSON is nested too deeply")
            return
        else:
            yield line, value
            start = _NEXT_VALUE.search(text, end)


class _YamlValues:
    """Turns nodes into values. Scalars stay text, so that the names `no` and `1.10` are read as typed."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._made: dict[yaml.Node, object] = {}  # aliases share a value, or a small file could fill the memory

    def of(self, node: yaml.Node) -> object:
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node)
        if node not in self._made:
            if isinstance(node, yaml.MappingNode):
                self._made[node] = self._object(node)
            else:
                self._made[node] = _List([(_line(entry), self.of(entry)) for entry in node.value])
        return self._made[node]

    def _scalar(self, node: yaml.ScalarNode) -> object:
        if node.tag.endswith(":null"):
            return None
        is_sentence = node.style is None and " " in node.value
        if is_sentence and (cut := _CUT_BY_HASH.match(self._text, node.end_mark.index)):
            return Unreadable(f"ends at {cut[1]!r}, which YAML takes for a comment; put the text in quotes")
        return node.value

    def _object(self, node: yaml.MappingNode) -> _Object:
        own: list[tuple[object, object]] = []
        inherited: dict[object, object] = {}
        for key, value in node.value:
            if key.tag.endswith(":merge"):  # `<<: *defaults`
                for parent in map(self.of, value.value if isinstance(value, yaml.SequenceNode) else [value]):
                    if isinstance(parent, _Object):
                        inherited = dict(parent.pairs) | inherited
            else:
                own.append((key.value if isinstance(key, yaml.ScalarNode) else "", self.of(value)))
        for key, _ in own:
            inherited.pop(key, None)
        return _Object([*own, *inherited.items()], _line(node))


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
