"""The nodes and edges of GraphML and GEXF.

networkx's readers lose nested nodes, let a repeated node overwrite the first, and refuse the files of Gephi and
Neo4j. So the elements are taken as they are, and checked like the rows of any table.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

Fields = dict[str, Any]

CHANGING = "(changes with time)"  # In place of the values of a node's dynamic attribute.

TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("int", "integer", "long"), int),
    **dict.fromkeys(("float", "double"), float),
    "boolean": lambda text: {"true": True, "1": True, "false": False, "0": False}[text.strip().lower()],
}


def read_xml(
    content: str | bytes,
) -> tuple[list[tuple[Any, Fields]], list[tuple[Any, Any, Fields]], list[str], bool | None]:
    """Each node's key and attributes, each edge's ends and attributes, the names of the graph's own, and direction."""
    root = ElementTree.fromstring(content)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]  # Namespaces differ by program and version.
    if root.tag not in ("graphml", "gexf") or len(root.findall("graph")) != 1:
        raise ValueError("it is not GraphML or GEXF with exactly one graph")
    if root.find(".//hyperedge") is not None:
        raise ValueError("it has hyperedges, which must become edges between pairs")
    node_record, edge_record = (_recorder(root, kind) for kind in ("node", "edge"))
    nodes = [(node.get("id"), node_record(node, "")) for node in root.iter("node")]
    edges = [
        (edge.get("source"), edge.get("target"), edge_record(edge, start))
        for edge in root.iter("edge")
        for start in _starts(edge) or [""]
    ]
    names = {key.get("id"): key.get("attr.name") for key in root.findall("key")}
    own = [names.get(data.get("key")) or data.get("key", "") for data in root.findall("graph/data")]
    declared = root.findall("graph")[0].attrib
    direction = declared.get("edgedefault") or declared.get("defaultedgetype")
    return nodes, edges, own, direction == "directed" if direction else None


def _start(element: Element) -> str | None:
    return element.get("start") or element.get("startopen") or element.get("timestamp")


def _starts(edge: Element) -> list[str]:
    """In dynamic GEXF, an edge arises anew with each of its spells and with each new value of an attribute."""
    starts = [_start(child) for child in edge.iter()]
    starts += re.findall(r"[^\s<>\[\],]+", edge.get("timestamps", ""))
    starts += re.findall(r"[\[(]\s*([^\s,]+),", edge.get("intervals", ""))
    return list(dict.fromkeys(filter(None, starts)))


def _recorder(root: Element, kind: str) -> Callable[[Element, str], Fields]:
    """A function that gives the attributes of a node, or those that an edge gets at one of its starts."""
    declared = [key for key in root.findall("key") if key.get("for", "all") in (kind, "all")]
    declared += root.findall(f"graph/attributes[@class='{kind}']/attribute")
    names = {key.get("id"): key.get("attr.name") or key.get("title") or key.get("id", "") for key in declared}
    types = {key.get("id"): key.get("attr.type") or key.get("type") for key in declared}
    taken = {name.lower() for name in names.values()}
    defaults = {
        names[key.get("id")]: _typed(default, types[key.get("id")])
        for key in declared
        if (default := key.findtext("default"))
    }

    def record(element: Element, start: str) -> Fields:
        # GEXF keeps a caption and a weight in the tag itself. A declared attribute of the same name comes first.
        own = {
            f"viz.{name}" if kind == "node" and name in taken else name: _typed(
                text, "double" if name == "weight" else None
            )
            for name, text in element.attrib.items()
            if name not in ("id", "source", "target") and "." not in name
        }
        own |= {"start": start} if start else {}
        values: Fields = {}
        for child in [*element, *element.iterfind("attvalues/attvalue")]:
            key = child.get("key") or child.get("for") or child.get("id", "")
            if child.tag == "data" and len(child):  # yEd's drawing, which holds the caption.
                own["graphics.yEd"] = None
                if "label" not in taken and (caption := child.findtext(".//NodeLabel")):
                    own["label"] = caption
            elif child.tag in ("data", "attvalue") and not (start and _start(child) not in (None, start)):
                name, value = names.get(key, key), _typed(child.get("value", child.text or ""), types.get(key))
                if values.setdefault(name, value) is not value and values[name] != value:
                    if not (_start(child) or child.get("end")):
                        raise ValueError(f"{kind} '{element.get('id', '')}' has several values of '{name}'")
                    values[name] = CHANGING
            elif child.tag in ("color", "position", "size", "shape"):
                own[f"viz.{child.tag}"] = None
        return defaults | own | values

    return record


def _typed(text: str, declared_type: str | None) -> Any:
    """Text that is not of its declared type stays text, for the table's checks to judge."""
    with suppress(KeyError, ValueError):
        return TYPES[declared_type or ""](text)
    return text or None
