"""The words of a wrap. tests/system/platforms runs real containers."""

import pytest
from recipes import dry_run, write_recipe


def test_the_wrap_goes_through_sshs_shell(tmp_path):
    recipe = write_recipe(tmp_path, {'"local"': '"ssh"\nwrap = ["apptainer", "exec", "a b.sif"]'})
    assert dry_run(recipe)["launcher_lines"][0].endswith(
        "a1 'apptainer exec '\\''a b.sif'\\'' COMMAND'")


@pytest.mark.parametrize("flags", ["--rm", "-it", "-i -d"])
def test_a_container_that_would_not_pass_input_is_refused(tmp_path, flags):
    recipe = write_recipe(tmp_path, {'"local"': f'"local"\nwrap = "docker run {flags} image"'})
    error = dry_run(recipe, expect=2)["error"]
    assert error["line"] == 3 and "-i" in error["next_step"]
