"""The manual's commands run, its recipes load and its links lead somewhere."""

import functools
import json
import re
import shutil
import subprocess
import tomllib

import pytest
from harness import ROOT, environment, shakedown
from pages import PAGES, anchors_of, blocks_of, calls_in, exit_codes_of, links_in
from samples import write_samples

FIRST_PILOT = ROOT / "docs" / "pilot.md"

# What a page's part of a recipe is laid over.
PLAIN_RECIPE = {
    "cluster": {"hosts": "hosts.txt"},
    "baseline": {"hosts_per_zone": [16]},
    "candidate": {"hosts_per_zone": [8, 8]},
    "job": {"measure": 100},
}


def each_page(language=None):
    pages = [page for page in PAGES
             if language is None or language in [block.language for block in blocks_of(page)]]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@functools.cache
def help_of(command):
    return shakedown(*command.split(), "--help").stdout


def follow(page, folder):
    """Do what the page says, with no way to reach a host or an account by mistake."""
    (folder / "barred").mkdir(exist_ok=True)
    for tool in ("aws", "kubectl", "rclone", "sbatch", "srun", "ssh"):
        (folder / "barred" / tool).unlink(missing_ok=True)
        (folder / "barred" / tool).symlink_to(shutil.which("false"))
    env = environment()
    env["PATH"] = f"{folder / 'barred'}:{env['PATH']}"
    for block in blocks_of(page):
        if block.file_name():
            (folder / block.file_name()).write_text(block.text)
        for command in block.commands() if block.language == "sh" else []:
            if command.startswith("./scripts/"):
                assert (ROOT / command.split()[0]).exists()
                continue
            done = subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=folder, env=env,
                                  stdin=subprocess.DEVNULL, capture_output=True, text=True,
                                  timeout=300)
            assert done.returncode in exit_codes_of(command), (
                f"{command}\nexit {done.returncode}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")


@pytest.fixture(scope="module")
def after_first_pilot(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    write_samples(folder)
    follow(FIRST_PILOT, folder)
    shutil.copytree(folder / "run1", folder / "run2")
    return folder


@pytest.mark.long
@each_page("sh")
def test_the_commands_run_as_typed(page, after_first_pilot, tmp_path):
    if page == FIRST_PILOT:
        # A pilot that a gate stopped exits with 3 too.
        reply = shakedown("verdict", after_first_pilot / "run1", "--json", expect=None).stdout
        assert len(json.loads(reply)["candidate"]["runs"]) == 3
    else:
        follow(page, shutil.copytree(after_first_pilot, tmp_path / "work", symlinks=True))


@each_page()
def test_every_command_and_flag_exists(page):
    known = re.findall(r"^  ([a-z]+(?: [a-z]+)?) +[A-Z]", help_of(""), re.M) + ["manual"]
    for call in calls_in(page):
        command = next((name for name in (" ".join(call[:2]), call[0]) if name in known), "")
        assert command or call in (["--help"], ["--version"]), call
        flags = {word.strip("[]").split("=")[0] for word in call if re.match(r"\[?--\w", word)}
        offered = set(re.findall(r"--[\w-]+", help_of(command))) | {"--version"}
        assert flags <= offered, call


def toml_of(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {toml_of(value[key])}' for key in value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml_of, value)) + "]"
    return json.dumps(value)


def whole_recipe(part):
    tables = {name: {**PLAIN_RECIPE.get(name, {}), **part.get(name, {})}
              for name in {**PLAIN_RECIPE, **part}}
    if "replay" not in tables["job"]:
        tables["job"].setdefault("command", "python3 train.py")
    return "".join(f"{name} = {toml_of(table)}\n" for name, table in tables.items())


@each_page("toml")
def test_every_recipe_loads(page, tmp_path):
    write_samples(tmp_path)
    for block in blocks_of(page):
        if block.language == "toml":
            text = block.text if block.file_name() else whole_recipe(tomllib.loads(block.text))
            (tmp_path / "pilot.toml").write_text(text)
            shakedown("pilot", "pilot.toml", "--dry-run", cwd=tmp_path)


@each_page()
def test_every_link_leads_to_a_file_and_a_heading(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    assert list(filter(is_broken, links_in(page))) == []


@each_page()
def test_every_block_says_what_it_is(page):
    assert {block.language for block in blocks_of(page)} <= {
        "sh", "text", "toml", "csv", "json", "yaml", "cpp"}


@pytest.mark.parametrize("name", ["commands", "recipe-keys"])
def test_the_reference_is_what_the_declarations_give(name):
    page = (ROOT / "docs" / f"{name}.md").read_text()

    assert page == shakedown("manual", name).stdout
    assert not re.search(r"^\| `[^`]+` \|  \|", page, re.M), "an option has no help"


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links_in(PAGES[0])}
    assert set(PAGES[1:]) - linked == set()
