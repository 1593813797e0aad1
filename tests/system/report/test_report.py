"""`shakedown report`, on run directories written here by hand."""

import json
import os
import random
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from harness import STORED, answer, shakedown

HOSTILE = ["<b>x</b>", "=1+1", "a|b*c*", "</title><script>alert(1)</script>"]
COLLECTIVES = ["all_reduce", "all_gather"]


def distribution(median):
    return {"min": median * 0.9, "median": median, "p95": median * 1.2, "p99": median * 1.5,
            "max": median * 2, "samples": 200}


def placement(name, hosts, zones):
    return {"name": name, "env": {}, "settings": {}, "hosts": [
        {"name": host, "slots": 8, "zone": zones[i * len(zones) // len(hosts)], "address": None}
        for i, host in enumerate(hosts)]}


def job_run(side, repetition, step_s, steps):
    noise = random.Random(f"{side['name']}{repetition}")
    records = [{"step": i + 1, "steps": 1, "step_time_s": step_s * noise.lognormvariate(0, 0.01),
                "tokens": 524288, "samples": None, "timestamp_s": None,
                "failed": 0, "skipped": 0, "retried": 0} for i in range(steps)]
    ranks = [{"rank": 8 * n + i, "node_rank": n, "local_rank": i, "host": host["name"],
              "zone": host["zone"]} for n, host in enumerate(side["hosts"]) for i in range(8)]
    return {"placement": side["name"], "repetition": repetition, "started_at_s": 0,
            "duration_s": step_s * steps, "ranks": ranks, "warmup_records": 5,
            "log": {"source": f"output/{side['name']}-{repetition}.log", "framework": "csv",
                    "records": records, "sampled": False, "settings": {"global_batch": "128"},
                    "failures": [], "warnings": []}}


def sweep(name, latency_us, gb_per_s):
    rows = []
    for collective in COLLECTIVES:
        for size in (8 ** power for power in range(1, 9)):
            time_us = latency_us + size / gb_per_s / 1000
            rows.append({"collective": collective, "size_bytes": size, "ranks": 32, "wrong": 0,
                         "time_us": distribution(time_us), "algbw_gb_per_s": size / time_us / 1000,
                         "busbw_gb_per_s": size / time_us / 1000})
    return {"placement": name, "backend": "mpi", "ranks": [], "rows": rows, "failure": None,
            "warnings": []}


def net(hosts):
    links = [{"from": a, "to": b, "rtt_us": distribution(60 if a == b else 1100),
              "loaded_rtt_us": None, "throughput_bits_per_s": 9e10 if a == b else 2e10}
             for a in "ab" for b in "ab"]
    pairs = [{"from": host, "to": hosts[(i + step) % len(hosts)], "rtt_us": distribution(60 + step),
              "throughput_bits_per_s": 1e9 if (i, step) == (2, 1) else 9e10}
             for i, host in enumerate(hosts) for step in range(1, len(hosts), 1 + len(hosts) // 16)]
    return {"rounds": 3, "pairs": pairs, "zone_pairs": links, "warnings": []}


def write_run(folder, candidate_steps_s=(2, 2, 2), hosts=("g1", "g2", "g3", "g4"), steps=120,
              stand_in=None):
    """A pilot whose baseline takes 2 s a step."""
    baseline, candidate = placement("baseline", hosts, "a"), placement("candidate", hosts, "ab")
    policy = {"min_throughput_ratio": 0.95, "max_p95_ratio": 1.1, "max_unexplained_failures": 0,
              "repetitions": 3, "min_tokens_per_s": None, "min_samples_per_s": None,
              "rule": "interval", "allow": []}
    plan = {"recipe": '[job]\ncommand = "train <in >out # ```"\n', "baseline": baseline,
            "candidate": candidate, "policy": policy, "looks": [3], "stand_in": stand_in,
            "warnings": []}
    records = [("net", net(hosts)), ("sweep", sweep("baseline", 40, 10)),
               ("sweep", sweep("candidate", 1200, 2.5))]
    for repetition, step_s in enumerate(candidate_steps_s, 1):
        records += [("run", job_run(baseline, repetition, 2, steps)),
                    ("run", job_run(candidate, repetition, step_s, steps))]
    folder.mkdir(exist_ok=True)
    (folder / "run.json").write_text(json.dumps({"format": 1, "plan": plan, "frozen": {}}))
    (folder / "records.jsonl").write_text(
        "".join(json.dumps({"type": kind, "data": data}) + "\n" for kind, data in records))
    return folder


class Page(HTMLParser):
    """Every element of a page, as (tag, attributes, the text that it starts with)."""

    def __init__(self, html):
        super().__init__()
        self.elements = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs), []))

    def handle_data(self, data):
        if self.elements:
            self.elements[-1][2].append(data)

    def texts(self, name):
        return [text[0] for tag, _, text in self.elements if tag == name and text]

    def verdict(self):
        return next(text[0] for _, attrs, text in self.elements if attrs.get("id") == "verdict")

    def plots(self):
        return [attrs["aria-label"] for tag, attrs, _ in self.elements if tag == "svg"]


def in_chromium(page, profile):
    """The page as the browser built it, and what it wrote to its console."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("Chromium is not installed")
    done = subprocess.run(
        [browser, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         f"--user-data-dir={profile}", "--enable-logging=stderr",
         *(["--no-sandbox"] if os.geteuid() == 0 else []), "--dump-dom", page.as_uri()],
        capture_output=True, text=True, timeout=180, check=True)
    return Page(done.stdout), [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


def test_chromium_shows_the_verdict_every_plot_and_host_names_as_typed(tmp_path):
    run = write_run(tmp_path / "run", (2.5, 2.5, 2.5), hosts=HOSTILE)
    shakedown("report", run, "--out", tmp_path / "report.html")

    page, console = in_chromium(tmp_path / "report.html", tmp_path / "profile")

    assert console == []
    assert page.verdict() == "reject"
    assert page.plots() == [
        "throughput ratio", "p95 step ratio", "Median round trip by host pair",
        "Throughput by host pair, alone", "Latency tails",
        *(f"{name}: {what}" for name in COLLECTIVES for what in ("time", "bus bandwidth")),
        "Distribution in each run", "Step by step",
        "The baseline, as planned", "The candidate, as planned"]
    assert set(HOSTILE) <= set(page.texts("td"))
    assert not {"b", "script"} & {tag for tag, _, _ in page.elements}


def test_chromium_shows_the_plots_of_every_stage(tmp_path):
    shakedown("report", STORED / "run-format-1-every-stage", "--out", tmp_path / "report.html")

    page, console = in_chromium(tmp_path / "report.html", tmp_path / "profile")

    assert (console, page.verdict(), len(page.plots())) == ([], "reject", 25)
    assert {"Median round trip by host pair, under load", "Throughput by host pair, all at once",
            "all_reduce: storage traffic on against off", "The whole pilot", "time to recover",
            "The candidate, in runs 1, 2, 3"} <= set(page.plots())


@pytest.mark.parametrize("steps_s, verdict", [
    ((2, 2, 2), "accept"), ((2.5, 2.5, 2.5), "reject"), ((2,), "inconclusive"),
    ((), "inconclusive")])
def test_page_gives_the_verdict_and_refers_to_nothing_outside(tmp_path, steps_s, verdict):
    html = shakedown("report", write_run(tmp_path, steps_s)).stdout

    assert Page(html).verdict() == verdict
    assert not re.search(r'src=|url\(|@import|href="(?!#|data:)|\bnan\b|\binf\b', html)


def test_page_says_when_the_hosts_were_not_real(tmp_path):
    html = shakedown("report", write_run(tmp_path, stand_in="an emulated lab")).stdout

    assert "Measured on an emulated lab, not on real hosts." in html.partition("</header>")[0]


def test_markdown_has_the_sections_of_the_page_and_keeps_text_as_text(tmp_path):
    run = write_run(tmp_path, hosts=HOSTILE)

    markdown = shakedown("report", run, "--format", "markdown").stdout

    assert markdown.startswith("# shakedown report: accept\n")
    assert re.findall(r"^## (.*)", markdown, re.M) == Page(
        shakedown("report", run).stdout).texts("h2")
    assert r"| \<b\>x\</b\> | a | 0–7 |" in markdown
    assert r"| a\|b\*c\* | b | 16–23 |" in markdown
    assert '````\n[job]\ncommand = "train <in >out # ```"\n````\n' in markdown


def test_format_follows_the_name_of_the_file(tmp_path):
    out = tmp_path / "new" / "ticket.md"

    reply = answer("report", write_run(tmp_path / "run"), "--out", out)

    assert (reply["report"], reply["format"]) == (str(out), "markdown")
    assert out.read_text().startswith("# ")


def test_large_pilot_stays_small_and_keeps_its_one_stall(tmp_path):
    run = write_run(tmp_path, hosts=[f"gpu{n:04}" for n in range(1024)], steps=3600)
    lines = (run / "records.jsonl").read_text().splitlines()
    last = json.loads(lines[-1])
    last["data"]["log"]["records"][1233]["step_time_s"] = 77
    (run / "records.jsonl").write_text("\n".join([*lines[:-1], json.dumps(last)]) + "\n")

    html = shakedown("report", run).stdout

    assert len(html.encode()) < 1_000_000
    assert "gpu0002 to gpu0003: 1 Gbit/s" in html
    assert "candidate 3, step 1234: 77 s" in html
    assert "gpu1023" in html


def test_summary_of_a_real_verdict_fits_one_screen_and_agrees_with_the_page(tmp_path):
    run = write_run(tmp_path, (2.5, 2.45, 2.55), stand_in="an emulated lab")

    lines = shakedown("verdict", run, expect=1).stdout.splitlines()

    assert lines[0] == "REJECT: The candidate delivers too little throughput."
    assert lines[0].partition(": ")[2] in shakedown("report", run).stdout
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    assert "32 ranks each" in " ".join(" ".join(lines).split())
    assert any(line.endswith("1.1 ms round trip, 20 Gbit/s between zones") for line in lines)


def test_bad_arguments_are_refused_with_their_place(tmp_path):
    run = write_run(tmp_path / "run")

    assert "not a run directory" in shakedown("report", tmp_path, expect=2).stderr
    assert "markdown" in shakedown("report", run, "--format", "pdf", expect=2).stderr
    assert "--out" in shakedown("report", run, "--out", tmp_path, expect=2).stderr
