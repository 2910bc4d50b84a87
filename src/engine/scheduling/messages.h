// What the master and the other ranks say to each other.
#pragma once

#include "engine/scheduling/journal.h"

namespace pqrsa {

// From rank 0.
struct MasterMessage {
  enum Kind {
    // Between sessions, with `content` for the first two.
    kSeed,
    kJoin,
    kRelease,
    // To a worker.
    kTask,
    kCancel,
    kRecorded,
    kForget,  // With `spent`.
    kEnd,
  };
  Kind kind = kRelease;
  std::optional<Task> task;
  std::optional<Document> content;
  std::optional<std::vector<ParcelRange>> spent;
};
PQRSA_RECORD(MasterMessage, kind, task, content, spent)

// An Error on its way to the master.
struct Failure {
  Status status = Status::kDone;
  std::string message, hint;

  // For a bad input, as BadShard has them.
  std::string shard;
  bool absent = false;
  FaultScope scope;

  static Failure of(const Error& error) { return {error.status(), error.what(), error.hint()}; }
  static Failure of(const BadShard& bad) {
    return {bad.status(), bad.what(), bad.hint(), bad.name(), bad.absent(), bad.scope};
  }
};
PQRSA_RECORD(Failure, status, message, hint, shard, absent, scope)

// From a worker, or from its rank on its behalf.
struct WorkerMessage {
  enum Kind {
    kHello,     // With `worker`.
    kUnfit,     // It failed its self-test. With `host` and `failure`.
    kFailed,    // The job must end. With the same.
    kProgress,  // With `work`.
    kRecord,    // With `record`. The worker waits for kRecorded.
    kPulse,
    kSignal,  // With `signal`.
    kBye,
    // How a task went.
    kDone,  // With `made`, if its rank holds its results.
    kInterrupted,
    kElsewhere,
    kWrong,     // With `failure`.
    kBadInput,  // With the same.
  };
  Kind kind = kPulse;
  std::optional<WorkerInfo> worker;
  std::optional<std::string> host, signal;
  std::optional<Failure> failure;
  std::optional<u64> work;
  std::optional<TaskRecord> record;
  std::optional<std::vector<HeldShard>> made;
};
PQRSA_RECORD(WorkerMessage, kind, worker, host, signal, failure, work, record, made)

}  // namespace pqrsa
