#!/bin/bash
# One job on one class of nodes. `pqrsa submit` fills this in, and writes it anew each time it is run.
# The argument, or the index in an array, is the job's place among those of its class.
# shellcheck disable=SC2154
#
#@DIRECTIVES
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append

# For `pqrsa status`, since the program has not run and has queued no successor.
fail() {
    echo "a job of [nodes.$class] $1; see $campaign/logs" | tee "$campaign/../jobs/script-failure" >&2
    exit 1
}

#@SETTINGS
place=$class.${1:-$SLURM_ARRAY_TASK_ID}

# shellcheck source=slurm/launch.sh
source "$campaign/launch.sh"
catch_signals

# This queues the job's successor first, so that the run goes on however the job ends. It prints the flags
# that suit the run's stage and budget, or fails if the job has nothing to do.
seconds=$(usable_seconds)
flags=$("$pqrsa" tend "$campaign" "$place" begin "${seconds:-0}")
case $? in
0) ;;
75) exit 0 ;;
74) # The storage or Slurm is out of order, and no successor may be queued.
    ((${SLURM_RESTART_COUNT:-0} >= 100)) || scontrol requeue "$own_job"
    exit 74
    ;;
1) exit 1 ;; # The run has given up, and says why.
*) fail 'cannot start pqrsa' ;;
esac
read -ra extra <<<"$flags"

choose_launcher
supervise "${launcher[@]}" "$pqrsa" resume "${arguments[@]}" "${extra[@]}"

is_cancelled && status=cancelled
"$pqrsa" tend "$campaign" "$place" end "$status"
