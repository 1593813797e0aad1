#!/usr/bin/env python3
"""Refuses an include that goes against the levels in src/LEVELS."""
import graphlib
import re
import sys
from fnmatch import fnmatch
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
INCLUDE = re.compile(r'#include "([^"]+)"')


def folder_of(path: Path) -> str:
    return "/".join(path.parent.parts[:2 if path.parts[0] == "stages" else 1])


def faults_in(source: Path) -> list[str]:
    levels = [line.split() for line in (source / "LEVELS").read_text().splitlines()
              if not line.startswith("#")]

    def level_of(folder: str) -> int:
        for level, patterns in enumerate(levels):
            if any(fnmatch(folder, pattern) for pattern in patterns):
                return level
        sys.exit(f"src/LEVELS: the folder {folder} has no level; add it to a line")

    faults = []
    uses: dict[str, set[str]] = {}
    for file in sorted([*source.glob("*/**/*.h"), *source.glob("*/**/*.cpp")]):
        folder = folder_of(file.relative_to(source))
        for number, line in enumerate(file.read_text().splitlines(), 1):
            include = INCLUDE.match(line)
            if not include:
                continue
            other = folder_of(Path(include[1]))
            if level_of(other) > level_of(folder):
                faults.append(f"{file.relative_to(source.parent)}:{number}: {folder} includes "
                              f"{include[1]}, which is on a higher level")
            elif other != folder and level_of(other) == level_of(folder):
                uses.setdefault(folder, set()).add(other)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        faults.append("these folders include each other: " + ", ".join(error.args[1]))
    return faults


if __name__ == "__main__":
    sys.exit("\n".join(faults_in(Path(sys.argv[1]) if sys.argv[1:] else SOURCE)) or None)
