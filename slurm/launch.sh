# shellcheck shell=bash
# shellcheck disable=SC2034 # The job's script reads `launcher` and `ending`.
# What every job script needs: to launch the ranks, and to pass signals on to them.

# Sets `launcher`.
choose_launcher() {
    # Where PoCL is installed, hwloc would load it into mpirun, which then loses SIGUSR1.
    export HWLOC_COMPONENTS=-opencl${HWLOC_COMPONENTS:+,$HWLOC_COMPONENTS}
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

# Runs a command and passes on the signals that only this shell gets. Sets `ending`, for `pqrsa tend`.
# A trap runs only while the shell is in `wait`, which each signal cuts short.
supervise() {
    local status
    # The variable tells the ranks that this script sees to the next job.
    PQRSA_TENDED=yes "$@" &
    child=$!
    [[ -z $warned$cancelled ]] || kill -USR1 "$child"
    while wait "$child"; status=$?; ((status > 128)) && kill -0 "$child" 2>/dev/null; do :; done
    if ((status > 128)); then
        wait "$child" 2>/dev/null
        status=$?
    fi
    child=''
    ending=(--status "$status" ${warned:+--warned} ${cancelled:+--cancelled})
}

catch_signals() {
    child='' warned='' cancelled=''
    trap 'warned=yes; [[ -z $child ]] || kill -USR1 "$child"' USR1
    trap 'cancelled=yes; [[ -z $child ]] || kill -USR1 "$child"' TERM
}
