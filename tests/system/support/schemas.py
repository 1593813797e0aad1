"""Holds every JSON answer that a test sees against the committed schema of its command."""

import functools
import json
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[3] / "schemas"


def closed(schema):
    """The published schemas allow keys of later releases; today's answers may have none."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    shut = {"additionalProperties": False} if "required" in schema else {}
    return {**shut, **{key: closed(value) for key, value in schema.items()}}


@functools.cache
def validator_of(name):
    # Slow to import, and many of the tests' own children need only the harness.
    import jsonschema
    command = name.removeprefix("shakedown.").removesuffix("/1")
    schema = json.loads((FOLDER / f"{command}.json").read_text())
    return jsonschema.Draft202012Validator(closed(schema))


def deepest(error):
    leaves = [deepest(inner) for inner in error.context]
    return max(leaves, key=lambda leaf: len(leaf.absolute_path), default=error)


def check_answer(text):
    try:
        reply = json.loads(text)
    except ValueError:
        return
    if isinstance(reply, dict) and str(reply.get("schema")).startswith("shakedown."):
        for error in map(deepest, validator_of(reply["schema"]).iter_errors(reply)):
            raise AssertionError(
                f"{reply['schema']} at {list(error.absolute_path)}: {error.message[-300:]}")
