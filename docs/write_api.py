"""Prints docs/api.md from the docstrings of the public names. `make docs` runs it."""

import re
from pathlib import Path

import griffe

MODULES = ["clipcut", "clipcut.errors", "clipcut.reliability"]
RETURNED = ["clipcut.cutoff.result.Estimates", "clipcut.labels.certification.Certificate"]
RETURNED += [f"clipcut.search.overview.{name}" for name in ("Kind", "Duplicates", "Example")]
RETRIEVERS = [f"clipcut.integrations.{name}.ClipcutRetriever" for name in ("langchain", "llama_index")]
INTERNAL = {
    "select",
    "hit_fields",
    "hits_at",
    "relabelled",
    "without_top",
    "cut_at",
    "boxes_at",
    "allowed",
    "within_cutoffs",
}


def prose(member):
    """A docstring, with its sections of arguments and errors as lists."""
    text = member.docstring.value if member.docstring else ""
    text = re.sub(r"\n {8}", " ", text)
    text = re.sub(r"^    ([\w, ]+): ", lambda found: f"- `{found[1].replace(', ', '`, `')}`: ", text, flags=re.M)
    return re.sub(r"^Args:\n|^(Raises:)\n", lambda found: f"{found[1]}\n\n" if found[1] else "", text, flags=re.M)


def signature(name, function):
    parts = []
    for each in function.parameters:
        if each.kind.value == "keyword-only" and "*" not in parts:
            parts.append("*")
        if each.kind.value == "variadic keyword":
            parts.append(f"**{each.name}")
        elif each.name not in ("self", "cls"):
            parts.append(each.name if each.default is None else f"{each.name}={each.default}")
    return f"```python\n{'await ' * ('async' in function.labels)}{name}({', '.join(parts)})\n```"


def describe(name, member):
    yield f"### {name}"
    if member.is_function:
        yield signature(name.rpartition(".")[2], member)
    elif "__init__" in member.members and member["__init__"].lineno:
        yield signature(member.name, member["__init__"])
    yield prose(member)
    own = {key: each for key, each in member.all_members.items() if key[0] != "_" and key not in INTERNAL}
    attributes = {key: each for key, each in own.items() if each.is_attribute and key != "model_config"}
    yield "\n".join(f"- `{key}`: {' '.join(prose(each).split())}" for key, each in attributes.items() if each.docstring)
    if plain := [f"`{key}`" for key, each in attributes.items() if not each.docstring]:
        yield f"{'Other attributes' if len(plain) < len(attributes) else 'Attributes'}: {', '.join(plain)}."
    for key, each in own.items():
        if each.is_function and each.docstring:
            yield from (f"#### {member.name}.{key}", signature(key, each), prose(each))


def sections():
    root = Path(__file__).parent.parent
    loader = griffe.GriffeLoader(search_paths=[root / "plugin", root / "ingest"])
    loader.load("clipcut_ingest")
    loader.load("clipcut")
    find = loader.modules_collection.get_member
    yield "# Python reference"
    yield "`make docs` writes this page from the docstrings. [Applications](applications.md) is the guide."
    for path in MODULES:
        yield f"## {path}"
        for name, member in sorted(find(path).members.items()):
            is_public = member.is_class if path == "clipcut.errors" else member.is_alias and name != "lazy_loader"
            if is_public and name[0] != "_":
                yield from describe(name, member)
    for title, paths in (("Other results", RETURNED), ("Retrievers", RETRIEVERS)):
        yield f"## {title}"
        for path in paths:
            yield from describe(path if path in RETRIEVERS else find(path).name, find(path))


print("\n\n".join(filter(None, sections())))
