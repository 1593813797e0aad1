"""The manual's pages, taken apart. docs/architecture.md states the conventions."""

import functools
import re
import shlex
from dataclasses import dataclass

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


@dataclass
class Block:
    language: str
    text: str

    def file_name(self):
        named = re.match(r"# ([\w-]+\.\w+)\n", self.text)
        return named and named[1]

    def commands(self):
        return [line for line in self.text.replace("\\\n", "").splitlines() if line.strip()]


def blocks_of(page):
    return [Block(*found) for found in FENCED.findall(page.read_text())]


def prose_of(page):
    return FENCED.sub("", page.read_text())


def exit_codes_of(command):
    stated = re.search(r" # .*?\bexit (\d.*)", command)
    return {int(code) for code in re.findall(r"\b\d\b", stated[1])} if stated else {0}


def calls_in(page):
    """The words after each `shakedown` that starts a command, up to a `--`, pipe or redirection."""
    lines = re.findall(r"`([^`]+)`", prose_of(page))
    for block in blocks_of(page):
        lines += block.commands()
    for line in lines:
        for start in re.finditer(r"(?:^|\| |-- |<\(|bin/)shakedown (?=[a-z-])", line):
            words = shlex.shlex(line[start.end():], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            call = []
            for word in words:
                if word == "--" or word[:1] in "|&;<>)":
                    break
                call.append(word)
            yield call


def links_in(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose_of(page)))


@functools.cache
def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
