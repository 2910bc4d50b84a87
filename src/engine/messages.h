// What the master and the other ranks say to each other.
#pragma once

#include "engine/journal.h"

namespace pqrsa {

// From rank 0.
struct Order {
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
PQRSA_RECORD(Order, kind, task, content, spent)

// An Error on its way to the master.
struct Failure {
  Status status = Status::kDone;
  std::string message, hint;

  // For a bad input: its name and the host that computed it, if they are known.
  std::string shard, culprit;
  bool absent = false;

  static Failure of(const Error& error, std::string name = "", bool missing = false, std::string host = "") {
    return {error.status(), error.what(), error.hint(), std::move(name), std::move(host), missing};
  }
};
PQRSA_RECORD(Failure, status, message, hint, shard, culprit, absent)

// From a worker, or from its rank on its behalf.
struct News {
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
    kDone,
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
};
PQRSA_RECORD(News, kind, worker, host, signal, failure, work, record)

}  // namespace pqrsa
