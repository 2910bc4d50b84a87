#!/bin/bash
# Measures how pqrsa scales over the threads of a node and over nodes, and times the paper's method there.
# Submit it once for each class of nodes:
#
#   sbatch --partition=batch --nodes=8 --cpus-per-task=64 sweep.sbatch DIR [PRIMES [TREE_SIZE [PRIME_BITS [REPEATS]]]]
#
# DIR is a new directory on the shared filesystem. It gets sweep.csv, bench.txt with the paper's method, and the
# timings of each run, for `pqrsa report DIR/tree-*` and `pqrsa-figures`. Each point is run REPEATS times [3].
# Each core searches for PRIMES primes [256], so that time should stay level. The tree is the same dummy key
# each time [1GiB], so that time should fall.
#
#SBATCH --job-name=pqrsa-sweep
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=04:00:00
#SBATCH --output=pqrsa-sweep-%j.out
set -euo pipefail

# Slurm runs a copy of this file, so the shared part is found from the program.
prefix=$(dirname "$(realpath "$(command -v pqrsa)")")/..
[[ ! -d $prefix/share/pqrsa ]] || prefix=$prefix/share/pqrsa
# shellcheck source=slurm/launch.sh
source "$prefix/slurm/launch.sh"
forget_other_jobs
prepare_launch

dir=${1:?name a new directory} primes=${2:-256} tree_size=${3:-1GiB} bits=${4:-4096} repeats=${5:-3}
if [[ ! $repeats =~ ^[1-9][0-9]*$ ]]; then
    echo "pqrsa: REPEATS is not a number from 1 up" >&2
    exit 2
fi
cores=${SLURM_CPUS_PER_TASK:-1}
mkdir -- "$dir"
cd -- "$dir"

# 1, 2, 4 and so on, and then the number itself.
doubling() {
    local n
    for ((n = 1; n < $1; n *= 2)); do echo "$n"; done
    echo "$1"
}

# Calls its arguments with each point: WORK NODES THREADS NAME KEYGEN_FLAGS... The names sort by their cores.
for_each_point() {
    local nodes threads shape
    for nodes in $(doubling "$SLURM_JOB_NUM_NODES"); do
        for threads in $(if ((nodes == 1)); then doubling "$cores"; else echo "$cores"; fi); do
            printf -v shape "n%0${#SLURM_JOB_NUM_NODES}d-t%0${#cores}d" "$nodes" "$threads"
            "$@" primes "$nodes" "$threads" "primes-$shape" --primes "$((primes * nodes * threads))" \
                --batch-primes "$((primes * threads / 2))"
            "$@" tree "$nodes" "$threads" "tree-$shape" --key-size "$tree_size" --dummy
        done
    done
}

# Only the run's manifest and timings stay.
measure() {
    local run=$5-r$1 nodes=$3 threads=$4
    shift 5
    srun --mpi=pmix --kill-on-bad-exit=1 --nodes="$nodes" --ntasks="$nodes" --cpus-per-task="$cores" \
        pqrsa keygen "$run" --seed-file sweep.seed --threads "$threads" --prime-bits "$bits" "$@" >/dev/null
    rm -rf "$run"/{key.pub,key.sec,hints}
}

# The median of the repeats, and their range over it.
summarize() {
    pqrsa report "$4"-r* --format csv --table time |
        awk -F, 'NR == 1 { for (i = 1; i <= NF; ++i) if ($i == "elapsed_seconds") at = i; next } { print $at }' | sort -g |
        awk -v point="$1,$2,$3" '{ t[NR] = $1 } END {
            median = (t[int((NR + 1) / 2)] + t[int(NR / 2) + 1]) / 2
            printf "%s,%f,%f\n", point, median, (t[NR] - t[1]) / median }'
}

pqrsa bench primes --prime-bits "$bits" --seconds "$((primes / 16 + 1))" >bench.txt
# The points take turns, so that a slow spell does not fall on all the runs of one.
for ((repeat = 1; repeat <= repeats; ++repeat)); do
    for_each_point measure "$repeat"
    { echo work,nodes,threads,seconds,spread && LC_ALL=C for_each_point summarize; } >sweep.csv
done
rm sweep.seed
cat bench.txt sweep.csv
