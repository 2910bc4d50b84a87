# shellcheck shell=bash
# Source this to let Open MPI 4 or 5 run any number of ranks on this machine alone, as any user.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp
# Version 5 will not start with its own interface set to lo, and on one machine its mpirun has no daemon to reach.
export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
# With more threads than CPUs, one that spins while it waits holds up the one that it waits for.
export OMP_WAIT_POLICY=passive
# mpirun looks for ssh even when it has no other node to reach.
export OMPI_MCA_plm_rsh_agent=false PRTE_MCA_plm_ssh_agent=false
# Where PoCL is installed, hwloc would load it into mpirun, which then loses SIGUSR1.
export HWLOC_COMPONENTS=-opencl
# Inside an allocation, mpirun would spread over its nodes.
unset "${!SLURM_@}" "${!SLURMD_@}"
