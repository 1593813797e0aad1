#!/bin/bash
# shellcheck disable=SC2154,SC2317

# Submit this with sbatch. The first $hosts nodes run the job, and the others are spares.
set -u
mapfile -t lines < <("${supervisor[0]}" slurm-hosts)
((${#lines[@]})) || exit 4
nodes=("${lines[@]%% *}")
mkdir -p -- "$out" || exit 4
printf '%s\n' "${lines[@]:0:hosts}" >"$out/slurm-hosts.txt" || exit 4
supervisor+=(--hosts "$out/slurm-hosts.txt")
if ((${#nodes[@]} > hosts)); then
  printf '%s\n' "${lines[@]:hosts}" >"$out/slurm-spares.txt" || exit 4
  supervisor+=(--spares "$out/slurm-spares.txt")
fi

may_requeue() { ((${SLURM_RESTART_COUNT:-0} < requeues)); }

# Under --no-kill the allocation outlives this node, but the supervisor does not. So another node
# listens to this one, and requeues the job when it falls silent.
listen() {
  while :; do
    read -rt "$silence_s" _ && continue
    # The pipe closed. If this script merely ended, Slurm ends the listener meanwhile.
    (($? > 128)) || sleep "$silence_s"
    # Requeuing would also bring back a job that was cancelled.
    [[ $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]] || continue
    if may_requeue; then scontrol requeue "$SLURM_JOB_ID"; else scancel "$SLURM_JOB_ID"; fi
  done
}
keep_a_listener() {
  for ((i = ${#nodes[@]} - 1; i >= 0; i--)); do
    [[ ${nodes[i]} == "$SLURMD_NODENAME" ]] && continue
    while echo; do sleep 1; done 2>/dev/null |
      srun --nodelist="${nodes[i]}" --nodes=1 --ntasks=1 --overlap --mem=0 --gres=none --mpi=none \
        --job-name=shakedown-listener \
        bash -c "$(declare -p silence_s requeues; declare -f may_requeue listen); listen"
  done
}
keep_a_listener &

# The supervisor is given the time to end the job in good order.
stopping=
trap 'stopping=1; kill -TERM "$!"' TERM INT
for _ in 1 2 3; do
  "${supervisor[@]}" "${job[@]}" &
  wait "$!"
  code=$?
  if [[ $stopping ]]; then
    wait "$!"
    exit
  fi
  # A supervisor that was killed carries on from its journal.
  ((code > 128)) || break
done

# Out of spares: the queue may have other nodes.
if ((code == 4)) && may_requeue && tail -n 1 "$out/journal.jsonl" | grep -q '"cause":"no-spare"'; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
