// The signals that ask a job to stop cleanly.
#pragma once

namespace pqrsa {

// Catches SIGUSR1, SIGTERM, SIGINT and SIGHUP, unless the last is ignored as under nohup. Call it before
// anything slow, since each would otherwise kill the process.
void catch_stop_signals();

// The name of the signal that came, or null.
const char* stop_signal();

}  // namespace pqrsa
