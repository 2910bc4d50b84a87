#include "base/error.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace pqrsa {
namespace {

std::atomic<bool> transient_showing{false};
constexpr const char* kEraseLine = "\r\033[K";

void write_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

Error out_of_memory() {
  return {Status::kStorage, "out of memory",
          "lower --memory to what each rank really has, then run the command again; finished work is kept"};
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::filesystem::filesystem_error& error) {
    return {Status::kStorage, "cannot use " + error.path1().string() + ": " + error.code().message(),
            "fix that and run the command again; finished work is kept"};
  } catch (const std::exception& error) {
    return {Status::kUsage, error.what()};
  }
}

void say(const std::string& message) {
  write_stderr(std::string(transient_showing.exchange(false) ? kEraseLine : "") + "pqrsa: " + message + "\n");
}

void say(const Error& error) { say(error.what() + (error.hint().empty() ? "" : "\nhint: " + error.hint())); }

void show_transient(const std::string& line) {
  if (transient_showing.exchange(!line.empty()) || !line.empty()) write_stderr(kEraseLine + line);
}

void invariant_failed(const char* condition, const char* file, int line) {
  say(std::string("internal error at ") + file + ":" + std::to_string(line) + ": " + condition +
      "\nhint: this is a bug in pqrsa; finished work is kept");
  std::abort();
}

}  // namespace pqrsa
