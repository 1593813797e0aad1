"""Help, the version and shell completion."""

import re
import subprocess

import pytest
from harness import shakedown

COMMANDS = re.findall(r"^  (\w[\w-]*(?: \w[\w-]*)?)  ", shakedown("--help").stdout, re.M)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_uses_only_its_own_flags(command):
    options, _, rest = shakedown(*command.split(), "--help").stdout.partition("Example:")
    example = rest.partition("\n\n")[0]

    assert example.split()[:1] == ["shakedown"] and command in example
    own_part = example.partition(command)[2].partition(" -- ")[0]
    assert [flag for flag in re.findall(r" (--[\w-]+)", own_part) if flag not in options] == []


def test_commands_are_in_groups_of_a_dozen_at_most():
    parts = shakedown("--help").stdout.split("\n\n")
    groups = [part.splitlines() for part in parts if "\n  " in part]

    assert sum(len(group) - 1 for group in groups) == len(COMMANDS)
    assert max(len(group) - 1 for group in groups) <= 12


def test_few_options_stand_before_the_example():
    first, _, rest = shakedown("supervise", "--help").stdout.partition("Example:")

    assert 0 < first.count("\n  --") <= 6 and "\n  --hang-limit" in rest


def test_the_man_page_is_sound_and_has_every_command():
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=300n"], text=True,
                          input=shakedown("manual", "man").stdout, capture_output=True, check=True)

    assert done.stderr == ""
    assert [name for name in COMMANDS if f"\n   {name} " not in done.stdout] == []


def test_version_is_one_line():
    assert re.fullmatch(r"shakedown \d+\.\d+\.\d+\n", shakedown("--version").stdout)


@pytest.mark.parametrize("typed, offered", [
    ("pre", ["preflight"]), ("plan sp", ["spares"]), ("plan cost --ru", ["--runs"]),
    ("pilot pilot.toml --out x --res", ["--resume"]), ("pilot ", []), ("lab -- ls --h", [])])
def test_bash_completes_commands_and_their_flags(typed, offered):
    script = shakedown("completion", "bash").stdout + (
        'COMP_WORDS=(shakedown "$@"); COMP_CWORD=$#; _shakedown; echo "${COMPREPLY[@]}"')

    done = subprocess.run(["bash", "-c", script, "bash", *typed.split(" ")], capture_output=True,
                          text=True, check=True)

    assert done.stdout.split() == offered
