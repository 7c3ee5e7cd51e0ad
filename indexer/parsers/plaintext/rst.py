"""Reads reStructuredText. No directive may open another file or a URL."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from docutils import nodes
from docutils.core import publish_doctree
from docutils.parsers.rst import Directive, directives, roles
from docutils.parsers.rst.languages import en

from indexer.parsers import markdown
from indexer.parsers.extracted import Extracted
from indexer.parsers.file import File
from indexer.parsers.markup.writing.inline import subscript, superscript

_SETTINGS = {
    "_disable_config": True,  # a docutils.conf could turn the next two back on
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "docinfo_xform": False,
    "doctitle_xform": False,
    "halt_level": 5,
    "report_level": 2,
    "syntax_highlight": "none",
    "warning_stream": False,
}
_DIRECTIVE = re.compile(r"\.\. {1,9}+(\w[\w:.+-]{0,60}?) ?::")
_ROLE = re.compile(r":(\w[\w:.+-]{0,60}?):`")
_OPTION = re.compile(r"^:[\w-]{1,40}+:(?: |$)")
_FILE_OPTION = re.compile(r" :(?:file|url): ([^\n]++)")
_CODE = ("code", "code-block", "sourcecode", "doctest", "testcode", "testoutput", "math")
_FROM_ELSEWHERE = ("include", "literalinclude")
_ROMAN = [(100, "c"), (90, "xc"), (50, "l"), (40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv")]


def parse(file: File) -> Extracted:
    text, warnings = file.decoded
    _accept_extensions(text)
    longest = max(10_000, *map(len, text.expandtabs().split("\n")))  # else docutils drops the text
    document = publish_doctree(text, settings_overrides=_SETTINGS | {"line_length_limit": longest})
    left_out = {
        "Pictures": [image["uri"] for image in document.findall(nodes.image)],
        "Other files": _files_asked_for(document),
    }
    for kind, names in left_out.items():
        if names:
            rest = f" and {len(names) - 10:,} more" if names[10:] else ""
            warnings = [*warnings, f"{kind} were left out: {', '.join(names[:10])}{rest}."]
    return Extracted(_joined(document.children, 0) + "\n", warnings)


def _files_asked_for(document: nodes.document) -> list[str]:
    included = [each["file"] for each in document.findall(nodes.container) if "file" in each]
    refused = (each.astext() for each in document.findall(nodes.system_message))
    return included + [name for source in refused for name in _FILE_OPTION.findall(source)]


def _accept_extensions(text: str) -> None:
    """docutils treats what Sphinx adds as errors, and would drop its content."""
    for name in {name.lower() for name in _DIRECTIVE.findall(text)}:
        if name not in en.directives or name in (*_CODE, *_FROM_ELSEWHERE, "class", "contents"):
            directives.register_directive(name, _AnyDirective)
    for name in {name.lower() for name in _ROLE.findall(text)}.difference(en.roles):
        roles.register_generic_role(name, nodes.inline)


class _AnyDirective(Directive):
    has_content = True

    def run(self) -> Sequence[nodes.Node]:
        name = self.name.lower()
        argument = self.block_text.partition("\n")[0].partition("::")[2].strip()
        body = self.content[1:] if argument else self.content
        if name == "contents":  # would only repeat the headings
            return []
        if name in _FROM_ELSEWHERE:
            return [nodes.container(file=argument)]
        if name in _CODE:
            options = next(
                (at for at, line in enumerate(body) if not _OPTION.match(line)), len(body)
            )
            captions = [line[9:].strip() for line in body[:options] if line.startswith(":caption:")]
            lines = [argument] * (name == "math") + list(body[options:])
            language = "math" if name == "math" else argument.partition(" ")[0].strip("`")
            code = nodes.literal_block(text="\n".join(lines), language=language)
            return [*(nodes.paragraph(text=caption) for caption in captions), code]
        container = nodes.container()
        label, _ = self.state.inline_text(f"{name}: {argument}".strip(), self.lineno)
        container += nodes.paragraph("", "", *label)
        self.state.nested_parse(body, self.content_offset, container)
        return [container]


def _joined(children: Sequence[nodes.Node], level: int, gap: str = "\n\n") -> str:
    return gap.join(block for child in children for block in _blocks(child, level) if block.strip())


def _blocks(node: Any, level: int) -> Iterator[str]:
    match node:
        case nodes.system_message():  # it quotes the source that could not be parsed
            yield _joined(list(node.findall(nodes.literal_block)), level)
        case nodes.comment() | nodes.substitution_definition() | nodes.target() | nodes.image():
            return
        case nodes.title() if isinstance(node.parent, nodes.section):
            yield markdown.heading(level, _inline(node))
        case nodes.literal_block() | nodes.doctest_block():
            yield markdown.code_block(node.astext(), node.get("language", ""))
        case nodes.tgroup():
            yield "\n".join(markdown.table(_rows(node)))
        case nodes.bullet_list() | nodes.enumerated_list():
            items = enumerate(node.children, node.get("start", 1))
            yield "\n".join(_after(_marker(node, n), item.children, level) for n, item in items)
        case nodes.footnote() | nodes.citation():
            yield _after(f"[{node[0].astext()}] ", node.children[1:], level)
        case nodes.field() | nodes.option_list_item():
            yield _after(f"{node[0].astext()}: ", node.children[1:], level)
        case nodes.line_block() | nodes.field_list() | nodes.definition_list_item():
            yield _joined(node.children, level, "\n")
        case nodes.Element() if isinstance(node, nodes.Admonition) and node.tagname != "admonition":
            yield _after(f"{node.tagname.title()}: ", node.children, level)
        case nodes.TextElement() | nodes.Text():
            yield markdown.one_line(_inline(node))
        case _:
            yield _joined(node.children, level + isinstance(node, nodes.section))


def _after(label: str, children: Sequence[nodes.Node], level: int) -> str:
    text = _joined(children, level)
    return f"{label.rstrip()}\n\n{text}" if text.startswith(("```", "| ")) else label + text


def _inline(node: Any) -> str:
    if isinstance(node, nodes.Text | nodes.image):
        return node.astext()
    text = "".join(map(_inline, node.children))
    match node:
        case nodes.superscript():
            return superscript(text)
        case nodes.subscript():
            return subscript(text)
        case nodes.footnote_reference() | nodes.citation_reference():
            return f"[{text}]"
    return text


def _marker(items: nodes.Element, number: int) -> str:
    if not (kind := items.get("enumtype")):
        return "- "
    mark = str(number)
    if kind.endswith("alpha"):
        mark = chr(ord("a") + number - 1)
    elif kind.endswith("roman"):
        mark = ""
        for value, letters in (*_ROMAN, (1, "i")):
            count, number = divmod(number, value)
            mark += letters * count
    return f"{items['prefix']}{mark.upper() if 'upper' in kind else mark}{items['suffix']} "


def _rows(group: nodes.tgroup) -> list[list[str]]:
    """A cell that spans rows is repeated in each, as is a header's over its columns."""
    rows = [row for part in group.children for row in part.children if isinstance(row, nodes.row)]
    depth = sum(isinstance(row.parent, nodes.thead) for row in rows)
    cells: dict[tuple[int, int], str] = {}
    for top, row in enumerate(rows):
        left = 0
        for entry in row.children:
            assert isinstance(entry, nodes.entry)
            while (top, left) in cells:
                left += 1
            text = _joined(entry.children, 0)
            for down in range(entry.get("morerows", 0) + 1):
                for across in range(entry.get("morecols", 0) + 1):
                    cells[top + down, left + across] = "" if across and top >= depth else text
    grid = [
        [cells.get((top, left), "") for left in range(group["cols"])] for top in range(len(rows))
    ]
    header = [" ".join(dict.fromkeys(labels)) for labels in zip(*grid[: depth or 1], strict=True)]
    return [header, *grid[depth or 1 :]]
