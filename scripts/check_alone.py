#!/usr/bin/env python3
"""Checks that every file of src/ compiles alone, which a unity build does not show.

usage: check_alone.py BUILD_DIR [FILE...]
"""
import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# Files that include the same of these share one precompiled header. It holds only what each of
# them includes itself, so it hides nothing.
SLOW_HEADERS = {"nlohmann/json.hpp", "fmt/format.h", "core/fields.h", "records/evidence.h",
                "options/command.h", "fleet/fleet.h"}


@functools.cache
def headers_of(file: Path) -> frozenset[str]:
    found: set[str] = set()
    for kind, name in re.findall(r'^#include ([<"])(.+?)[>"]', file.read_text(), re.MULTILINE):
        found |= {name} if kind == "<" else {name, *headers_of(SOURCE / name)}
    return frozenset(found)


def compiler_for(build: Path) -> list[str]:
    commands = json.loads((build / "compile_commands.json").read_text())
    flags = {flag for entry in commands
             for flag in shlex.split(entry["command"].replace("-isystem ", "-isystem"))
             if flag.startswith(("-I", "-D", "-isystem", "-std"))}
    # The compiled form of fmt has the same interface, and is quicker to read.
    return ["clang++", "-w", *sorted(flags - {"-DFMT_HEADER_ONLY=1"})]


def errors_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr if done.returncode else ""


def main(build: Path, files: list[Path]) -> str:
    compiler = compiler_for(build)
    groups: dict[frozenset[str], list[Path]] = {}
    for file in files:
        groups.setdefault(headers_of(file) & SLOW_HEADERS, []).append(file)
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        precompiles, checks = [], []
        for number, members in enumerate(groups.values()):
            header = Path(work, f"{number}.h")
            shared = frozenset.intersection(*map(headers_of, members))
            header.write_text("".join(f"#include <{name}>\n" for name in sorted(shared)))
            precompiles.append([*compiler, "-xc++-header", "-fpch-instantiate-templates",
                                str(header), "-o", f"{header}.pch"])
            checks += [[*compiler, "-fsyntax-only", "-include-pch", f"{header}.pch", str(file)]
                       for file in members]
        return "".join(pool.map(errors_of, precompiles)) or "".join(pool.map(errors_of, checks))


if __name__ == "__main__":
    chosen = [Path(name).resolve() for name in sys.argv[2:]] or sorted(SOURCE.rglob("*.cpp"))
    sys.exit(main(Path(sys.argv[1]), chosen) or None)
