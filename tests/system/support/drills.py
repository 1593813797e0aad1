"""A recipe with a drill, and a job that can recover."""

from recipes import write_recipe

# It resumes from checkpoints, and prints a fixed step time, so that no outcome depends on this
# machine's speed. With a file PLACEMENT.forgets, it starts over instead.
JOB = """
echo $$ > rank-$RANK.pid
[ "$RANK" = 0 ] || exec sleep 600
step=$(ls "$1"/step-*/COMPLETE 2>/dev/null | sed 's/.*step-//; s,/.*,,' | sort -n | tail -n 1)
[ -e $SHAKEDOWN_PLACEMENT.forgets ] && step=0
echo step,step_time_s,tokens,timestamp
while step=$((step + 1)); do
  sleep 0.02
  echo $step,20e-3,1000,$((1700000000000 + step * 20))e-3
  [ $((step % 4)) = 0 ] && mkdir -p "$1/step-$step" && echo 1 > "$1/step-$step/state" &&
    touch "$1/step-$step/COMPLETE"
done
"""


def drill_recipe(folder, drill="", job=JOB, changes=None):
    (folder / "job.sh").write_text(job)
    changes = {"sh job.sh": "sh job.sh {scratch}", **(changes or {})}
    more = "[preflight]\nenabled = false\n[drill]\nproduction = false\ncheckpoints = '{scratch}'\n"
    return write_recipe(folder, changes, more + drill)
