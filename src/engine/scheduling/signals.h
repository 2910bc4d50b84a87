// The signals that stop a command: SIGUSR1, SIGTERM, SIGINT and SIGHUP. After one, a watchdog thread ends the
// process in time, with Status::kStopped and without its temporary files, whatever the other threads wait on.
#pragma once

#include <functional>
#include <string>

#include "base/stop.h"

namespace pqrsa {

// Starts the watchdog. From now on a stop signal ends the process at once, unless it came in ignored.
void watch_stop_signals();

// For a job, which has this long after a signal to end by itself. It also heeds signals that came in ignored,
// as they do for a shell's background commands, but not SIGHUP under nohup.
void catch_stop_signals(double grace_seconds);

// Acts as if this rank had got the signal that another did.
void share_stop_signal(const std::string& name);

// The name of the stop signal that came, or empty. SIGTERM outranks the SIGUSR1 as which a job's script
// passes it on.
std::string decisive_signal();

// The part of the grace in which a task may still save its work. The rest is for ending without it.
double task_grace_seconds(double grace_seconds);
// Whether a signal came so long ago that the job must end without the ranks that have not answered.
bool stop_is_overdue();

// What the watchdog removes beside the process's temporary files. Replaces the last such function.
void on_abrupt_exit(std::function<void()> remove);

}  // namespace pqrsa
