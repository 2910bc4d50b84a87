// Puts a job that uses a key together, from one command's pieces.
#pragma once

#include "jobs/delivery.h"
#include "jobs/job_setup.h"
#include "jobs/key_math.h"
#include "store/carrier.h"

namespace pqrsa {

// What a rank has open for such a job.
struct KeyContext {
  KeyUse use;
  KeyInfo info;
  Workshop workshop;
  Secret randomness;  // The run's. Each use derives its own from it.
  Delivery delivery;
  std::shared_ptr<const File> pipe;  // On rank 0, the rest of a ciphertext that is not a file.

  // Gives the output its name, with `start` before what write_out wrote, and what `finish` adds after.
  void deliver(
      std::string_view start, const std::function<void(const File&)>& finish = [](const File&) {}) const;

  // The carrier, at the first byte after its integer.
  std::shared_ptr<const File> after_integer() const;

  // For every fault that shows only after the private-key operation, so that none can be told from another.
  Rejected inauthentic() const;
};

// One command. `open` runs first on every rank, and may add keystreams to the workshop.
struct KeyJob {
  std::function<void(KeyContext&)> open;
  std::function<void(KeyMath&, const KeyContext&)> plan;
  std::function<void(const KeyContext&)> finish;
  std::function<void(const KeyContext&, const Task&, TaskContext&)> own_task;  // The operation "own".
};

Job key_use_job(const JobSetup& setup);

}  // namespace pqrsa
