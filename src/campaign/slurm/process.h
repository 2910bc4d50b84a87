// Running another program. No shell stands between, so every word reaches it as it is.
#pragma once

#include <string>
#include <vector>

namespace pqrsa {

using Words = std::vector<std::string>;

// Returns the lines that the command printed. Throws if it failed, had to be killed after `seconds`, or
// printed a line on stderr that `shows_failure`.
Words run_command(const Words& command, const Words& environment, double seconds,
                  bool (*shows_failure)(const std::string&) = nullptr);

// This process's variables, as NAME=VALUE, without those that begin with one of `dropped` and none of `kept`.
Words environment_without(const Words& dropped, const Words& kept = {});

Words split_at(char separator, const std::string& text);
Words split_at_spaces(const std::string& text);

}  // namespace pqrsa
