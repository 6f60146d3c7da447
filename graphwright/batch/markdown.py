"""Rows from Markdown: its tables, else its lists, else its lines."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt

from graphwright.batch import tables
from graphwright.batch.labels import field_named
from graphwright.batch.rows import LIST_MARKER, Remarks, Row
from graphwright.phrases import name_some

TABLE_RULE = re.compile(r"^(?=.*\|)(?=.*-)[ \t|:+-]+$", re.MULTILINE)

_TYPED_BULLET = re.compile(r"^([ \t]*)[•◦▪‣–][ \t]", re.MULTILINE)
_CHECKBOX = re.compile(r"\[([ xX])\]\s+")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_LINE_BREAK = re.compile(r"(`[^`]*`)|<br\s*/?>", re.IGNORECASE)
_EMPHASIS = re.compile(r"(\*\*|__|`|\*)(.+)\1")
_TEXT_BLOCKS = {"paragraph", "fence", "code_block", "blockquote", "html_block"}


@dataclass(frozen=True, slots=True)
class _Block:
    """A top-level block, or an item of a top-level list."""

    kind: str
    markup: str
    number: int
    lines: list[str]


def read_markdown(text: str, remarks: Remarks) -> list[Row]:
    blocks = list(_blocks(_TYPED_BULLET.sub(r"\1- ", text.replace("\xa0", " "))))
    if any(map(_is_table, blocks)):
        return _table_rows(blocks, remarks)
    if any(block.kind == "list_item" for block in blocks):
        return _list_rows(blocks, remarks)
    return _line_rows(blocks, remarks)


def _blocks(text: str) -> Iterator[_Block]:
    lines = text.split("\n")
    for token in MarkdownIt("commonmark").enable("table").disable("inline").parse(text):
        kind = token.type.removesuffix("_open")
        if token.map and token.level == (1 if kind == "list_item" else 0) and not token.content.startswith("<!--"):
            yield _Block(kind, token.markup, token.map[0] + 1, lines[token.map[0] : token.map[1]])


def _is_table(block: _Block) -> bool:
    """Rows that an empty line parts from their header are only a paragraph to Markdown."""
    has_rows = block.kind in {"paragraph", "code_block"} and any(line.lstrip()[:1] == "|" for line in block.lines)
    return block.kind == "table" or has_rows


def _table_rows(blocks: list[_Block], remarks: Remarks) -> list[Row]:
    found: list[list[tuple[int, str]]] = []
    for block in filter(_is_table, blocks):
        if block.kind == "table" or not found:
            found.append([])
        lines = enumerate(block.lines, block.number)
        found[-1] += [(number, line) for number, line in lines if line.strip() and not TABLE_RULE.match(line)]
    headed = [
        (header, lines[1:])
        for lines in found
        if lines and (header := tables.find_header([(lines[0][0], [*map(_unmarked, _cells(lines[0][1]))])], remarks))
    ]
    if not headed:
        raise remarks.refusal(next(filter(_is_table, blocks)).number, f"the table {tables.no_column(remarks)}")
    if any(header.is_certain for header, _ in headed):
        headed = [(header, lines) for header, lines in headed if header.is_certain]
    used = {header.number for header, _ in headed}
    others = [block.number for block in blocks if block.kind == "list_item"]
    others += [lines[0][0] for lines in found if lines and lines[0][0] not in used]
    _note_left_out(others, "the jobs are the rows of its table", remarks)
    return [row for header, lines in headed for line in lines if (row := _table_row(*line, header, remarks))]


def _table_row(number: int, line: str, header: tables.Header, remarks: Remarks) -> Row | None:
    cells = _cells(line)
    if "|" not in line:
        remarks.problem(number, "a row of the table, or text below it? Add its bars, or an empty line above it")
    elif any(cells[len(header.labels) :]):
        remarks.problem(number, r"more cells than the header has; write \| for a bar inside a cell")
    else:
        pairs = zip(header.labels, cells, strict=False)
        return header.row(
            number, [_unmarked(c) if field_named(label) in {"name", "tests"} else c for label, c in pairs]
        )
    return None


def _cells(line: str) -> list[str]:
    """markdown-it's own cells will not do: it silently drops those beyond the header's."""
    cells = _CELL_BORDER.split(line.strip().removeprefix("|"))
    if not cells[-1]:  # what follows the closing bar
        cells.pop()
    return [_LINE_BREAK.sub(lambda found: found[1] or "\n", cell).replace(r"\|", "|").strip() for cell in cells]


def _unmarked(cell: str) -> str:
    while marked := _EMPHASIS.fullmatch(cell):
        cell = marked[2]
    return cell.replace(r"\_", "_")


def _list_rows(blocks: list[_Block], remarks: Remarks) -> list[Row]:
    """An item is a job, with all that is indented under it. Text may introduce the list, but not stand among it."""
    items = [block for block in blocks if block.kind == "list_item"]
    heading, levels_with_text = None, Counter[str]()
    introduction = []
    for block in blocks:
        if block.kind == "heading":
            heading = block
        elif block.kind in _TEXT_BLOCKS:
            if heading:
                levels_with_text[heading.markup] += 1
            heading = None
            # Text under several headings of one level is a project a section, and the lists are their features.
            if block.number > items[0].number or max(levels_with_text.values(), default=0) > 1:
                raise remarks.refusal(
                    block.number, "text outside the list: is it a job? Make each job an item, and indent its details"
                )
            introduction.append(block.number)
    _note_left_out(introduction, "the jobs are the items of its list", remarks)
    return [Row(item.number, [("requirement", text)]) for item in items if (text := _item_text(item, remarks))]


def _item_text(item: _Block, remarks: Remarks) -> str:
    first = LIST_MARKER.sub("", f"{item.lines[0]} ").strip()
    if box := _CHECKBOX.match(first):
        first = first[box.end() :]
        if box[1] != " ":
            remarks.note(f"Ticked items of {remarks.source} are jobs too; take out those that are not to be built.")
    return "\n".join([first, textwrap.dedent("\n".join(item.lines[1:]))]).strip()


def _line_rows(blocks: list[_Block], remarks: Remarks) -> list[Row]:
    texts = [block for block in blocks if block.kind in _TEXT_BLOCKS]
    for block in blocks:
        is_wrapped = block.kind in _TEXT_BLOCKS and len(block.lines) > 1 and len(texts) > 1
        may_be_divided = block.kind == "heading" and block.lines[-1].strip() == "---" and blocks[0].kind != "hr"
        if is_wrapped or may_be_divided or block.kind == "fence":
            raise remarks.refusal(
                block.number, "where does this job end? Start each job with '- ', and indent the rest"
            )
    return [Row(n, [("requirement", line)]) for block in texts for n, line in enumerate(block.lines, block.number)]


def _note_left_out(numbers: list[int], reason: str, remarks: Remarks) -> None:
    if numbers:
        remarks.note(f"Left out of {remarks.source}: line {name_some(map(str, sorted(numbers)))}; {reason}.")
