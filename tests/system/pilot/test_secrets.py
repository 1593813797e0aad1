"""Secrets stay out of all that shakedown writes, prints and sends. All of these are made up."""

import json
import re
import stat
import uuid

import pytest
from harness import answer, shakedown

STEPS = "echo step,step_time_s,tokens; for i in 1 2 3 4 5; do echo $i,0.02,4096; done\n"
RECIPE = """
    cluster = { launcher = "local", hosts = "hosts.txt" }
    baseline.hosts = ["n1"]
    candidate = { hosts = ["n2"], env = { MINE = "VALUE", NCCL_NOTE = "Zq81a" } }
    preflight.enabled = false
    net.enabled = false
    collectives.enabled = false
    monitor.enabled = false
    settings.data_snapshot = "Zq81b"
    policy = { repetitions = 1, explanations = { "candidate:1" = "ask Zq81c" } }
    job = { command = "RATE=3 sh job.sh mystery=Zq81d --password PASS", warmup = 0, measure = 4 }
    """


@pytest.fixture(name="site")
def site_fixture(tmp_path):
    (tmp_path / "hosts.txt").write_text("n1 zone=a\nn2 zone=a\n")
    (tmp_path / "job.sh").write_text(STEPS)
    return tmp_path


def run(site, *words, user="me", expect=None, env=None):
    return shakedown(*words, cwd=site, expect=expect,
                     env={"XDG_STATE_HOME": str(site / user), **(env or {})})


def pilot(site, out, *flags, value="one", password="hunter2", **more):
    (site / "p.toml").write_text(RECIPE.replace("VALUE", value).replace("PASS", password))
    return run(site, "pilot", "p.toml", "--out", out, *flags, **more)


def supervise(site, out, *words, **more):
    return run(site, "supervise", "--launcher", "local", "--hosts", "hosts.txt", "--out", out,
               "--max-restarts", 0, "--json", *words, **more)


def all_text(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def is_private(path):
    return stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_a_supervisor_keeps_and_sends_no_secret(site):
    (site / "job.sh").write_text(STEPS + 'echo "refused $SERVICE_TOKEN $2 $(cat link)"; exit 1')
    (site / "link").write_text("https://store.example/k?X-Amz-Signature=Zq81c3")
    done = supervise(site, "run", "--notify", "cat >> sent; echo $SERVICE_TOKEN >&2; exit 1", "--",
                     "sh", "job.sh", "--api-key", "Zq81b", env={"SERVICE_TOKEN": "Zq81a"})

    sent = (site / "sent").read_text()
    assert "refused withheld-secret withheld-secret" in sent
    assert "Zq81" not in sent + done.stdout + done.stderr + all_text(site / "run")
    assert "5,0.02,4096" in all_text(site / "run" / "output")
    assert is_private(site / "run")


def test_a_folder_with_other_uses_keeps_its_mode_and_the_journal_is_private(site):
    site.chmod(0o755)
    supervise(site, ".", "--", "sh", "job.sh", expect=0)
    assert not is_private(site)
    assert is_private(site / "journal.jsonl") and is_private(site / "output" / "start-1.log")


def test_a_journal_knows_its_job_without_a_digest_that_others_could_repeat(site):
    for out in ["one", "two", "one"]:
        done = supervise(site, out, "--", "sh", "job.sh", "hunter2", expect=0)
    assert "finished already" in done.stdout
    one, two = (json.loads((site / out / "journal.jsonl").read_text().splitlines()[0])["job"]
                for out in ["one", "two"])
    assert one != two
    supervise(site, "one", "--", "sh", "job.sh", "hunter3", expect=2)
    # The right guess gets another user no further than a wrong one.
    supervise(site, "one", "--", "sh", "job.sh", "hunter2", expect=2, user="other")


def test_a_withheld_change_shows_to_its_owner_alone(site):
    pilot(site, "one")
    pilot(site, "two")
    one, two = (set(re.findall(r"withheld-[0-9a-f]{12,}", all_text(site / out)))
                for out in ["one", "two"])
    assert one and not one & two and is_private(site / "one")
    assert "another (" not in run(site, "verdict", "one", "two").stdout
    run(site, "drift", "one", "p.toml", expect=0)
    assert "resuming" in pilot(site, "one", "--resume").stderr
    assert "env.MINE" in pilot(site, "one", "--resume", value="two", expect=2).stderr
    assert "job.command" in pilot(site, "one", "--resume", password="hunter3", expect=2).stderr
    assert "another key" in run(site, "drift", "one", "p.toml", user="other", expect=0).stdout


@pytest.mark.parametrize("form", ["html", "markdown", "csv"])
def test_a_redacted_report_holds_no_text_of_the_users(site, form):
    (site / "job.sh").write_text('[ "$MINE" ] && echo "Fatal Python error: Zq81e"\n' + STEPS)
    pilot(site, "Zq81f")
    plain = answer("report", site / "Zq81f", "--format", form)
    hidden = answer("report", site / "Zq81f", "--format", form, "--redact")
    assert "Zq81" in plain["content"] or form == "csv"
    assert "Zq81" not in json.dumps(hidden) and "job.sh" not in json.dumps(hidden)
    assert hidden["verdict"] == plain["verdict"]


def test_what_is_quoted_from_an_imported_log_is_clean(site):
    (site / "a.log").write_text(
        "step,step_time_s\n1,0.02\n2,0.02\n"
        "RuntimeError: CUDA error fetching https://bob:Zq81a@store.example/\n")
    done = run(site, "inspect", "a.log", "--json")
    assert "bob:withheld-secret@" in done.stdout and "Zq81" not in done.stdout + done.stderr


def test_a_pilot_with_the_first_releases_plain_digests_resumes(site):
    def plain(text):
        return str(uuid.uuid5(uuid.UUID(int=0), text))[24:]

    (site / "job.sh").write_text("DB_PASSWORD=hunter2\n" + STEPS)
    pilot(site, "run")
    manifest = json.loads((site / "run" / "run.json").read_text())
    manifest["frozen"].update({
        "candidate.env.MINE": f'"withheld-{plain("one")}"',
        "the digest of job.sh": plain((site / "job.sh").read_text()),
        "job.command": f'"RATE=withheld-{plain("3")} sh job.sh mystery=Zq81d '
                       f'--password withheld-{plain("hunter2")}"'})
    (site / "run" / "run.json").write_text(json.dumps(manifest))
    assert "resuming" in pilot(site, "run", "--resume").stderr
    assert "env.MINE" in pilot(site, "run", "--resume", value="two", expect=2).stderr


def test_checks_and_launchers_give_no_secret_away(site):
    secret = {"SERVICE_TOKEN": "Zq81aZq81a"}
    done = run(site, "preflight", "--hosts", "hosts.txt", "--launcher", "local", "--out", "checked",
               "--check", 'mine=echo "refused $SERVICE_TOKEN"; exit 1', "--json", env=secret)
    (site / "reach.sh").write_text('echo "login refused: $SERVICE_TOKEN" >&2; exit 255')
    lost = run(site, "net", "--hosts", "hosts.txt", "--launcher", "sh reach.sh {host}", env=secret)
    assert "refused withheld-secret" in done.stdout and "refused: withheld-secret" in lost.stderr
    assert "Zq81" not in done.stdout + lost.stderr + all_text(site / "checked")
    assert is_private(site / "checked")
