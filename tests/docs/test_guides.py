"""The guides are short, and what they show is what Writegate prints."""

import re

from proxy.config.file import parse
from tests.docs import first_guide
from tests.support.checkout import TOP
from tests.support.forking import Forked


def test_the_readme_and_the_guides_have_under_13000_words():
    pages = [TOP / "README.md", *TOP.glob("docs/*.md")]
    assert sum(len(page.read_text("utf-8").split()) for page in pages) < 13_000


def test_the_readme_links_to_every_page():
    readme = (TOP / "README.md").read_text("utf-8")
    pages = [page.relative_to(TOP).as_posix() for page in TOP.glob("docs/**/*.md")]
    assert pages and [page for page in pages if f"]({page})" not in readme] == []


def test_each_message_on_the_troubleshooting_page_is_in_the_source():
    files = [*TOP.glob("proxy/**/*.py"), *TOP.glob("console/**/*.py")]
    source = "".join(file.read_text("utf-8") for file in files)
    source = re.sub(r'"\n +f?"', "", source)  # This joins a string that spans several lines.
    page = (TOP / "docs/troubleshooting.md").read_text("utf-8")
    messages = re.findall(r"^### `(.+)`$", page, flags=re.M)
    patterns = [
        ".*".join(re.escape(part.strip()) for part in one.strip("…").split("…")) for one in messages
    ]
    assert patterns and [pattern for pattern in patterns if not re.search(pattern, source)] == []


def test_each_config_that_a_guide_shows_is_valid():
    pages = "".join(page.read_text("utf-8") for page in TOP.glob("docs/*.md"))
    examples = re.findall(r"^```toml\n(.*?)^```", pages, flags=re.M | re.S)
    assert examples
    for example in examples:
        parse(example)


def test_the_first_guide_prints_what_it_shows(world, network, git):
    first_guide.follow(world, network, Forked)


def test_output_that_differs_from_the_page_is_noticed():
    shown = "Landed up to 0123456789\n…\nDone\n"
    assert first_guide.matches(shown, "Landed up to abcdef0123\na\nb\nDone\n")
    assert not first_guide.matches(shown, "Landed up to abcdef0123\nDone\n")
    assert not first_guide.matches(shown, "Refused up to abcdef0123\na\nDone\n")
    assert not first_guide.matches(shown, "Landed up to abcdef0123\na\nDone\nmore\n")
