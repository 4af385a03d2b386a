#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace shunt {

/// Starts a thread that leaves every signal to the application's own threads. `name` has at most 15 characters.
template <typename Body>
std::thread start_thread(const char* name, Body body) {
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  };
  const BlockedSignals inherited;
  return std::thread([name, body = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

}  // namespace shunt
