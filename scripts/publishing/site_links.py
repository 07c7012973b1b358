"""MkDocs hooks that let the same Markdown be read in the repository and on the built site.

A page may link to any file of the repository. Each such file is published under `repository/`, and the link is pointed
there, so the site needs no code host. A link to a file that does not exist is left alone, for MkDocs to report.
"""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

PUBLISHED = "repository"
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")
FILE_FENCE = re.compile(r"^(```\w+) file=(\S+)$", re.MULTILINE)
TABLE_ROW = re.compile(r"^\|.*$", re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
# These are shown as pages. Any other file is copied as it is.
LANGUAGES = {
    ".py": "python",
    ".sh": "bash",
    ".sbatch": "bash",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".cff": "yaml",
    "": "text",
}
NOT_SEARCHED = "---\nsearch:\n  exclude: true\n---\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    docs = Path(config.docs_dir)
    waiting = [target for page in docs.glob("*.md") for target in _targets(page.read_text("utf-8"), docs)]
    while waiting:
        path = waiting.pop()
        uri = _uri(path, docs)
        if path.is_relative_to(docs) or files.get_file_from_path(uri):
            continue
        if not uri.endswith(".md"):
            files.append(File.generated(config, uri, abs_src_path=str(path)))
            continue
        text = _as_markdown(path, docs.parent)
        if path.is_dir() or path.suffix == ".md":
            folder = path if path.is_dir() else path.parent
            waiting += _targets(text, folder)
            text = _relinked(text, folder, uri, docs)
        files.append(File.generated(config, uri, content=NOT_SEARCHED + text))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    docs = Path(config.docs_dir)
    if not page.file.src_uri.startswith(f"{PUBLISHED}/"):
        markdown = _relinked(markdown, docs, page.file.src_uri, docs)
    markdown = FILE_FENCE.sub(r'\1 title="\2"', markdown)
    return TABLE_ROW.sub(lambda row: CODE_SPAN.sub(_with_plain_bars, row[0]), markdown)


def _with_plain_bars(code: re.Match[str]) -> str:
    """GitHub needs a bar escaped even in a table's code, where MkDocs would show the backslash."""
    return code[0].replace(r"\|", "|")


def _targets(text: str, folder: Path) -> Iterator[Path]:
    return ((folder / link).resolve() for link in LINK.findall(text) if (folder / link).exists())


def _uri(path: Path, docs: Path) -> str:
    """Where a file or folder lies among the site's sources."""
    if path.is_relative_to(docs):
        return path.relative_to(docs).as_posix()
    # MkDocs would take README.md for a folder's index.
    uri = f"{PUBLISHED}/{path.relative_to(docs.parent).as_posix()}".replace("README.md", "read-me.md")
    if path.is_dir():
        return f"{uri}/index.md"
    return f"{uri}.md" if path.suffix in LANGUAGES else uri


def _as_markdown(path: Path, root: Path) -> str:
    title = f"# `{path.relative_to(root).as_posix()}`\n\n"
    if path.is_dir():
        names = sorted(entry.name for entry in path.iterdir() if not entry.name.startswith((".", "__")))
        return title + "".join(f"- [`{name}`]({name})\n" for name in names)
    text = path.read_text("utf-8")
    return text if path.suffix == ".md" else f"{title}````{LANGUAGES[path.suffix]}\n{text}\n````\n"


def _relinked(text: str, folder: Path, uri: str, docs: Path) -> str:
    def relink(link: re.Match[str]) -> str:
        target = (folder / link[0]).resolve()
        if not target.exists():
            return link[0]
        return posixpath.relpath(_uri(target, docs), posixpath.dirname(uri) or ".")

    return LINK.sub(relink, text)
