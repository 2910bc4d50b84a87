# shellcheck shell=bash
# shellcheck disable=SC2154 # The template sets `templates`.
# What keygen.sbatch and bigmem.sbatch share: a job, and then what the run needs next.

# shellcheck source=slurm/launch.sh
source "$templates/launch.sh"

note() { echo "pqrsa: $*" >&2; }

# A top-level word or whole number of the run's status.
status_field() { pqrsa status --json -- "$run" | sed -En "s/^  \"$1\": (\"(.*)\"|([0-9]+)),?\$/\\2\\3/p"; }

useful_time() { pqrsa report --format csv --table time -- "$run" | sed -n '2s/,.*//p'; }

job_name() { echo "pqrsa-$1-$(status_field id | cut -c 1-12)"; }

withdraw() { scancel --user="$(id -un)" --name="$(job_name "$1")" --state=pending 2>/dev/null; }

# submit PURPOSE TEMPLATE DELAY_SECONDS ARGUMENTS... unless such a job is already queued for this run.
submit() {
    local name other=$2 delay=$3 options=() script=$templates/$2.sbatch variable
    name=$(job_name "$1")
    shift 3
    if [[ -n $(squeue --noheader --user="$(id -un)" --name="$name" --states=pending --format=%i) ]]; then
        note "$name is already queued"
        return 0
    fi
    # The user's own edited copy comes first.
    [[ ! -f $PQRSA_SLURM_DIR/$other.sbatch ]] || script=$PQRSA_SLURM_DIR/$other.sbatch
    variable=PQRSA_${other^^}_OPTIONS
    read -ra options <<<"${SLURM_JOB_ACCOUNT:+--account=$SLURM_JOB_ACCOUNT} ${!variable:-}"
    ((delay == 0)) || options+=("--begin=now+$delay")
    note "submitting $script as $name"
    (
        # The new job would take this one's shape from these.
        for variable in "${!SLURM_@}" "${!SLURMD_@}"; do
            [[ $variable == SLURM_CONF* ]] || unset "$variable"
        done
        sbatch --job-name="$name" --dependency=singleton "${options[@]}" "$script" "$@"
    )
}

# So that a run which is handed back gets the nodes that the user first asked for.
remember_shape() {
    local shape
    shape="--partition=$SLURM_JOB_PARTITION --nodes=$SLURM_JOB_NUM_NODES --time=$(job_field %l)"
    shape+=${SLURM_CPUS_PER_TASK:+ --cpus-per-task=$SLURM_CPUS_PER_TASK}
    shape+=${SLURM_NTASKS_PER_NODE:+ --ntasks-per-node=$SLURM_NTASKS_PER_NODE}
    shape+=${SLURM_MEM_PER_NODE:+ --mem=$SLURM_MEM_PER_NODE}
    shape+=${SLURM_MEM_PER_CPU:+ --mem-per-cpu=$SLURM_MEM_PER_CPU}
    export PQRSA_KEYGEN_OPTIONS=${PQRSA_KEYGEN_OPTIONS:-$shape}
}

# pqrsa_job keygen|bigmem ARGUMENTS... Never returns.
pqrsa_job() {
    local role=$1 extra=() seconds next status run launcher before
    shift
    if [[ -z ${SLURM_JOB_ID:-} ]]; then
        note "submit this file with sbatch"
        exit 2
    fi
    catch_signals
    export PQRSA_SLURM_DIR=${PQRSA_SLURM_DIR:-$(dirname "$(job_field %o)")}

    run=$(pqrsa keygen --init-only "$@") || exit
    if [[ $role == bigmem ]]; then
        extra+=(--as-big-node)
        withdraw fallback
    else
        remember_shape
    fi
    before=$(useful_time)
    seconds=$(usable_seconds)
    choose_launcher
    supervise "${launcher[@]}" pqrsa keygen ${seconds:+"--max-time=${seconds}s"} "${extra[@]}" "$@"

    next=$(status_field next)
    if [[ $next == "done" ]]; then
        withdraw bigmem
        withdraw fallback
        exit 0
    fi
    # A signal that comes before the ranks can catch it kills them, and is still only a request to stop.
    if ((status != 75)) && [[ -z $warned || $status == [12] || $status == 74 ]]; then
        note "the job failed with status $status, and is not requeued; submit it again to continue"
        exit "$status"
    fi
    if [[ $next == stopped ]] || is_cancelled; then
        exit 75
    elif [[ $role == keygen && $next == big-node ]]; then
        if ! submit bigmem bigmem 0 "$@"; then
            note "name the large-memory partition in PQRSA_BIGMEM_OPTIONS, or add --big-node-wait 0; then submit again"
            exit 2
        fi
        # This job goes on without the large-memory node, if that has not come by then.
        submit fallback keygen "$(($(status_field big_node_wait_seconds) + 1))" "$@"
    elif [[ $role == bigmem && $next == work ]]; then
        submit keygen keygen 0 "$@"
    elif [[ -z $warned && $(useful_time) == "$before" ]]; then
        note "this job finished no work in its time, and is not requeued; submit it with a longer --time"
        exit 75
    else
        note "requeueing job $SLURM_JOB_ID"
        scontrol requeue "$SLURM_JOB_ID"
    fi
    exit
}
