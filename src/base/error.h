// Failures of the user's, of the program and of its libraries, and messages on stderr.
#pragma once

#include <stdexcept>
#include <string>

namespace pqrsa {

// The program's exit statuses. kRejected is only for a verdict on what the user gave, and never for a fault.
enum class Status { kDone = 0, kRejected = 1, kUsage = 2, kStorage = 74, kStopped = 75 };

// What went wrong, and what to do next. Neither part may hold key material.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& message, std::string hint = {})
      : std::runtime_error(message), status_(status), hint_(std::move(hint)) {}

  Status status() const { return status_; }
  const std::string& hint() const { return hint_; }

 private:
  Status status_;
  std::string hint_;
};

// A result failed its own check before it was published. The task is tried again, elsewhere if possible.
class WrongResult : public Error {
 public:
  explicit WrongResult(const std::string& message)
      : Error(Status::kStorage, message, "test this node's memory and CPU, then resume on other nodes") {}
};

Error out_of_memory();
// For what the system has refused this process. It names the limits that are set, which are the likely cause.
Error refused_by_system(const std::string& what);

// Turns the exception in flight into an Error. Call it only inside a catch block.
Error current_error();

// Prints "pqrsa: message" on stderr, over the progress bar if one is showing.
void say(const std::string& message);
void say(const Error& error);

// Shows a line on the terminal that the next one, or the next message, replaces.
void show_transient(const std::string& line);

[[noreturn]] void invariant_failed(const char* condition, const char* file, int line);

// Libraries end the process when they lack a thread or memory: libgomp and Open MPI with status 1, which here
// is a verdict, and GMP and FLINT by aborting. The program itself ends only by std::_Exit.

// From now on each of those ends it with Status::kStorage, and a message that names the limits.
void catch_library_exits();

// For just before MPI_Abort, whose status is the program's own.
void allow_library_exit();

}  // namespace pqrsa

// Stays on in release builds.
#define CHECK(condition) ((condition) ? void() : ::pqrsa::invariant_failed(#condition, __FILE__, __LINE__))
