"""The zipped XML parts of an office file, which can be edited in memory before the converter reads them."""

import io
import posixpath
import re
import zipfile
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, TypeAlias

from lxml import etree

from greenroom.documents.notation import Script, scripted

Element: TypeAlias = Any

ON = ("1", "true", "on")
_TREE_BYTES_PER_BYTE = 16
_PARSER = etree.XMLParser(resolve_entities=False)


class Package:
    def __init__(self, data: bytes, memory_mb: int) -> None:
        self.archive = zipfile.ZipFile(io.BytesIO(data))
        # A small archive can unpack to gigabytes, and it says so before any of that is spent.
        unpacked = sum(
            member.file_size * (_TREE_BYTES_PER_BYTE if member.filename.endswith(".xml") else 1)
            for member in self.archive.infolist()
        )
        if unpacked > memory_mb * 2**20:
            raise MemoryError
        self.left_out: set[str] = set()
        self._trees: dict[str, Element] = {}

    def names(self, pattern: str) -> list[str]:
        return [name for name in self.archive.namelist() if re.fullmatch(pattern, name)]

    def part(self, name: str, data: bytes | None = None) -> Element:
        """Changes to it are kept. `data` stands in for what the archive holds."""
        if name not in self._trees:
            self._trees[name] = etree.fromstring(data or self.archive.read(name), _PARSER)
        return self._trees[name]

    def parts(self, pattern: str) -> list[Element]:
        return [self.part(name) for name in self.names(pattern)]

    def linked_part(self, source: str, link: Element) -> Element:
        """The part that an element of `source` names in its r:id."""
        folder, name = posixpath.split(source)
        wanted = next(value for key, value in link.items() if key.endswith("}id"))
        target = next(each for each in self.part(f"{folder}/_rels/{name}.rels") if each.get("Id") == wanted)
        return self.part(posixpath.normpath(posixpath.join("/", folder, target.get("Target"))).lstrip("/"))

    def leave_out(self, what: str, elements: Iterable[Element]) -> None:
        for element in list(elements):
            self.left_out.add(what)
            remove(element)

    def edited(self) -> bytes:
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as copy:
            for name in self.archive.namelist():
                tree = self._trees.pop(name, None)
                copy.writestr(name, self.archive.read(name) if tree is None else etree.tostring(tree, encoding="utf-8"))
        return out.getvalue()


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """Whatever its namespace, since strict and transitional files differ in that."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), default)


def new_element(relative: Element, name: str, text: str | None = None) -> Element:
    """In the namespace of `relative`."""
    element = relative.makeelement(etree.QName(etree.QName(relative).namespace, name))
    element.text = text
    return element


def remove(element: Element) -> None:
    """The text that follows it stays."""
    parent, previous = element.getparent(), element.getprevious()
    if element.tail and previous is not None:
        previous.tail = (previous.tail or "") + element.tail
    elif element.tail:
        parent.text = (parent.text or "") + element.tail
    parent.remove(element)


def write_scripts(paragraph: Element, script_of: Callable[[Element], Script | None]) -> None:
    """The converter drops the position of raised and lowered runs, which would turn 10⁶ into 106."""
    for script, runs in groupby(paragraph.findall("{*}r"), script_of):
        if script and (texts := [text for run in runs for text in run.findall("{*}t")]):
            whole = "".join(text.text or "" for text in texts)
            for text in texts:
                text.text = ""
            texts[0].text = scripted(whole, script)
            texts[0].set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
