"""What is particular to hosts on AWS, set up inside a lab."""

from harness import shakedown


def test_efas_tools_are_found_though_they_are_not_on_the_path(tmp_path):
    (tmp_path / "hosts").write_text("a1\n")
    script = ("mount -t tmpfs none /opt && mkdir -p /opt/amazon/efa/bin && "
              "ln -s /usr/bin/touch /opt/amazon/efa/bin/efa_tool && "
              "shakedown preflight --hosts hosts --launcher local "
              f"--check 'mine=efa_tool {tmp_path}/ran'")
    shakedown("lab", "--", "unshare", "--mount", "sh", "-c", script, cwd=tmp_path)
    assert (tmp_path / "ran").exists()
