"""The JSON Schemas. The harness holds every answer against them."""

import json

import jsonschema
import pytest
from harness import answer, shakedown
from schemas import FOLDER, check_answer
from test_help import COMMANDS


def test_the_committed_schemas_are_those_of_this_build(tmp_path):
    shakedown("schema", "--out", tmp_path)

    built = {file.name: file.read_text() for file in tmp_path.iterdir()}
    committed = {file.name: file.read_text() for file in FOLDER.iterdir()}
    assert built == committed, "run `shakedown schema --out schemas`, and check that no key is lost"
    for text in built.values():
        jsonschema.Draft202012Validator.check_schema(json.loads(text))


def test_every_command_with_json_has_a_schema():
    with_json = [command for command in COMMANDS
                 if "\n  --json " in shakedown(*command.split(), "--help").stdout]

    assert sorted(command.replace(" ", ".") for command in with_json) == sorted(
        file.stem for file in FOLDER.iterdir())


@pytest.mark.parametrize("spoil", [
    {"per_run_usd": "60"}, {"warnings": None}, {"basis": "measured"}])
def test_a_wrong_answer_fails_its_schema(spoil):
    reply = answer("plan", "cost", "--bytes", "6TB", "--price-per-gb", "0.01", "--runs", "20")

    with pytest.raises(AssertionError):
        check_answer(json.dumps({**reply, **spoil}))
