#!/bin/bash
# One job on one class of nodes. `pqrsa submit` fills this in, and writes it anew each time it is run.
# The argument, or the index in an array, is the job's place among those of its class.
# shellcheck disable=SC2154
#
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append
#@DIRECTIVES

# For `pqrsa status`, since the program has not run and has queued no successor.
fail() {
    echo "a job of [nodes.${class%+*}] $1; see $campaign/logs" | tee "$campaign/../jobs/script-failure" >&2
    exit 1
}

# Only a user of bash passes the function on to a job.
load_modules() {
    # shellcheck disable=SC1090,SC1091
    type module &>/dev/null || source "${MODULESHOME:-}/init/bash" 2>/dev/null || source /etc/profile
    module load "$@"
}

# divide_nodes RANKS CORES. Tells the launcher how to use each node that a job has got from its range.
divide_nodes() {
    export SLURM_NTASKS=$((SLURM_JOB_NUM_NODES * $1)) SLURM_NPROCS=$((SLURM_JOB_NUM_NODES * $1))
    export SLURM_NTASKS_PER_NODE=$1 SLURM_TASKS_PER_NODE="$1(x$SLURM_JOB_NUM_NODES)" SLURM_CPUS_PER_TASK=$2
    unset SLURM_TRES_PER_TASK
}

#@SETTINGS
place=$class.${1:-$SLURM_ARRAY_TASK_ID}

#@LAUNCH

catch_signals

# This queues the job's successor first, so that the run goes on however the job ends. It prints the flags
# that suit the run's stage and budget, or fails if the job has nothing to do.
flags=$("$pqrsa" tend "$campaign" "$place" begin)
case $? in
0) ;;
75) exit 0 ;;
74) exit 74 ;; # The storage is out of order, and the job is requeued.
1) exit 1 ;;   # No job follows this one, and pqrsa has said why.
*) fail 'cannot start pqrsa' ;;
esac
read -ra extra <<<"$flags"

choose_launcher
supervise "${launcher[@]}" "$pqrsa" resume "${arguments[@]}" "${extra[@]}"
"$pqrsa" tend "$campaign" "$place" end "${ending[@]}"
