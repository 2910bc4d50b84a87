# shellcheck shell=bash
# shellcheck disable=SC2034 # Those who source this read `launcher`, `status`, `warned` and `cancelled`.
# What every job script needs: to know its time, to launch the ranks, and to pass signals on to them.

# One job of an array has the array's own ID, which would name them all.
own_job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
own_job=${own_job:-${SLURM_JOB_ID:-}}

job_field() { squeue --noheader --jobs="$own_job" --format="$1" 2>/dev/null | head -n 1; }

# Prints the seconds that the ranks may use, or nothing if there is no limit. Slurm's warning signal is a second
# line of defence: it comes up to a minute early, and not at all if the user's options replace it.
usable_seconds() {
    [[ $(job_field %L) =~ ^(([0-9]+)-)?(([0-9]+):)?([0-9]+):([0-9]+)$ ]] || return 0
    local m=("${BASH_REMATCH[@]}")
    local left=$((((10#0${m[2]} * 24 + 10#0${m[4]}) * 60 + 10#${m[5]}) * 60 + 10#${m[6]}))
    echo $((left > 240 ? left - 60 : left * 3 / 4 + 1))
}

# Sets `launcher`.
choose_launcher() {
    local kind=${PQRSA_LAUNCHER:-}
    if [[ -z $kind ]]; then
        if [[ ${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES} == 1 ]]; then
            kind=none
        elif srun --mpi=list 2>&1 | grep -q pmix; then
            kind=srun
        else
            kind=mpirun
        fi
    fi
    case $kind in
    none) launcher=() ;;
    # Slurm 22.05 to 23.02 do not pass --cpus-per-task on by themselves.
    srun) launcher=(srun --mpi=pmix --kill-on-bad-exit=1 ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"}) ;;
    mpirun) launcher=(mpirun --bind-to none -n "${SLURM_NTASKS:-$SLURM_JOB_NUM_NODES}") ;;
    *) read -ra launcher <<<"$kind" ;;
    esac
}

# Runs a command and passes on the signals that only this shell gets. Sets `status`.
# A trap runs only while the shell is in `wait`, which each signal cuts short.
supervise() {
    "$@" &
    child=$!
    [[ -z $warned$cancelled ]] || kill -USR1 "$child"
    while wait "$child"; status=$?; ((status > 128)) && kill -0 "$child" 2>/dev/null; do :; done
    if ((status > 128)); then
        wait "$child" 2>/dev/null
        status=$?
    fi
    child=''
}

catch_signals() {
    child='' warned='' cancelled=''
    trap 'warned=yes; [[ -z $child ]] || kill -USR1 "$child"' USR1
    trap 'cancelled=yes; [[ -z $child ]] || kill -USR1 "$child"' TERM
}

# Whether Slurm or the user is ending this job.
is_cancelled() { [[ -n $cancelled || $(job_field %T) =~ ^(COMPLETING|CANCELLED)$ ]]; }
