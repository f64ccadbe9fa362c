"""The reference names everything that is public, and the README lists every page."""

import inspect
import re
from pathlib import Path

import pytest

import fast_ols

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/api.md").read_text(encoding="utf-8")


def words_in_code(text):
    code = re.findall(r"```.*?```|`[^`\n]*`", text, flags=re.DOTALL)
    return set(re.findall(r"\w+", " ".join(code)))


def arguments_of(value):
    is_function = inspect.isfunction(value) or inspect.ismethod(value)
    return set(inspect.signature(value).parameters) - {"self"} if is_function else set()


@pytest.mark.parametrize("name", fast_ols.__all__)
def test_public_names_and_arguments_are_in_the_reference(name):
    assert {name, *arguments_of(getattr(fast_ols, name))} - words_in_code(REFERENCE) == set()


@pytest.mark.parametrize("name", ["Fit", "Fits", "Path", "Accumulator"])
def test_each_class_has_a_section_with_all_its_members(name):
    kind = getattr(fast_ols, name)
    members = {
        member for member in [*dir(kind), *inspect.get_annotations(kind)] if member[0] != "_"
    }
    arguments = [arguments_of(getattr(kind, member, None)) for member in members]
    section = REFERENCE.split(f"\n## {name}\n")[1].split("\n## ")[0]
    assert members.union(*arguments) - words_in_code(section) == set()


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*\]\(docs/(.*?)\)", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))
