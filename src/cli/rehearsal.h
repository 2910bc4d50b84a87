// How a dry run meets the real checks of a command, and no copy of them.
#pragma once

#include <functional>

namespace pqrsa {

// Does `work` up to its first change to a file or a name, and stops there. It throws whatever `work` throws
// before that.
void rehearse(const std::function<void()>& work);

}  // namespace pqrsa
