"""MkDocs's hooks: the README as the home page, and the reference, made from the code."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from mkdocs.structure.files import File
from typer.main import get_command

import keras_vreid as vreid
from keras_vreid.cli.app import app

ROOT = Path(__file__).resolve().parents[1]
_MARK = "<!-- reference -->"


def on_files(files: Any, config: Any) -> Any:
    """Adds the files outside docs/ that pages link to."""
    outside = {"index.md": ROOT / "README.md"}
    outside |= {name: ROOT / name for name in ("CHANGELOG.md", "LICENSE", "NOTICE")}
    outside |= {f"examples/{file.name}": file for file in (ROOT / "examples").glob("*.*")}
    for name, file in outside.items():
        files.append(File.generated(config, name, abs_src_path=str(file)))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    # On the site, the top folder's files lie beside the pages.
    markdown = re.sub(r"\]\((\.\./|docs/)", "](", markdown).replace("](README.md", "](index.md")
    if _MARK not in markdown:
        return markdown
    parts = _commands(get_command(app), "vreid") if page.file.name == "commands" else _names()
    return markdown.replace(_MARK, "\n\n".join(parts))


def _commands(command: Any, name: str) -> Iterator[str]:
    context = command.context_class(command, info_name=name, terminal_width=88)
    yield f"## `{name}`\n\n```text\n{command.get_help(context)}\n```"
    for word, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{name} {word}")


def _names() -> Iterator[str]:
    """Documents each object once, under the first of its public names."""
    members = {name: getattr(vreid, name) for name in vreid.__all__}
    packages = {"vreid": vreid} | {
        f"vreid.{name}": each for name, each in members.items() if isinstance(each, ModuleType)
    }
    first_names: dict[int, str] = {}
    for prefix, package in packages.items():
        yield f"## `{prefix}`"
        for name in sorted(package.__all__, key=str.lower):
            member, public = getattr(package, name), f"{prefix}.{name}"
            if isinstance(member, ModuleType):
                continue
            if (first := first_names.setdefault(id(member), public)) != public:
                yield f"`{public}` is the same as `{first}`."
                continue
            is_defined = inspect.isclass(member) or inspect.isfunction(member)
            module = member.__module__ if is_defined else package.__name__
            own_name = member.__name__ if is_defined else name
            options = f"heading: {public}\n      toc_label: {name}"
            yield f"::: {module}.{own_name}\n    options:\n      {options}"
