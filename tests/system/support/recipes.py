"""Recipes for quick pilots on this machine."""

from harness import answer

HOSTS = "".join(f"{name} zone={name[0]} address=127.0.0.1\n" for name in ["a1", "a2", "b1", "b2"])

# The job's clock is the one that it prints, so no verdict depends on this machine's speed. Each
# run notes its name in the file `started`, and takes its step time from the file `NAME.ms`.
JOB = """
[ "$RANK" = 0 ] || exit 0
run=$SHAKEDOWN_PLACEMENT-$SHAKEDOWN_REPETITION
echo $run >> started
[ -e $run.sh ] && . ./$run.sh
ms=$(cat $run.ms $SHAKEDOWN_PLACEMENT.ms 2>/dev/null | head -n 1)
ms=${ms:-100}
echo step,step_time_s,tokens,timestamp
for step in $(seq 30); do
  echo $step,${ms}e-3,1000,$((1700000000000 + step * ms))e-3
done
"""

RECIPE = """\
[cluster]
launcher = "local"
hosts = "hosts.txt"

[baseline]
hosts = ["a1", "a2"]

[candidate]
hosts = ["a1", "b1"]

[net]
enabled = false

[collectives]
enabled = false

[job]
command = "sh job.sh"
directory = "."
warmup = 2
measure = 20
"""


def write_recipe(folder, changes=None, more=""):
    """Write RECIPE with its job and hosts; `more` goes on in [job]."""
    text = RECIPE
    for old, new in (changes or {}).items():
        assert old in text
        text = text.replace(old, new)
    for name, content in [("hosts.txt", HOSTS), ("job.sh", JOB)]:
        if not (folder / name).exists():
            (folder / name).write_text(content)
    (folder / "pilot.toml").write_text(text + more)
    return folder / "pilot.toml"


def dry_run(recipe, **options):
    return answer("pilot", recipe, "--dry-run", **options)


def names(placement):
    return [host["name"] for host in placement["hosts"]]
