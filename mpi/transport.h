// The engine's transport over MPI. This folder is the only code that sees MPI.
#pragma once

#include <memory>
#include <string>

#include "engine/scheduling/transport.h"
#include "mpi/resources.h"

namespace pqrsa {

// Joins the launcher's world. Alone, MPI is never initialised, which is slow and can fail without ssh.
// A wait for other ranks is soon mentioned, and ends the process after `hang_seconds`, if the user has set
// that.
std::unique_ptr<Transport> connect_ranks(std::optional<double> hang_seconds);

// The ranks of this job that share this node's memory and CPUs: how many, and which of them this is.
u64 ranks_on_this_node();
u64 rank_on_this_node();

// What joining the world has added to this rank's resident memory, and what talking to the others will.
u64 mpi_resident_bytes();

std::string mpi_version();

}  // namespace pqrsa
