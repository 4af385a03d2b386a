#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/collective_queue.hpp"
#include "runtime/transfer_queues.hpp"

namespace shunt::runtime {

/// Decides which thread drives the queues. One does at a time: a blocking caller that finds them undriven, and
/// otherwise the progress thread. Between hosts that one also tends the links whenever nobody has driven for a moment,
/// so that frames are acknowledged and resent between calls. Within a host it starts only when first needed.
class Engine {
 public:
  /// `announce` tells the other ranks of an error that the driver met.
  Engine(CollectiveQueue& collectives, TransferQueues& transfers, const link::Network& network, bool spans_hosts,
         Health& health, std::function<void(const Error&)> announce);
  ~Engine();

  /// These throw if the communicator has failed.
  void start(const std::shared_ptr<Ticket>& ticket);
  void run(const std::shared_ptr<Ticket>& ticket);
  /// With nothing else in flight, this takes no lock and allocates nothing.
  void run(const Operation& collective);

  /// Returns once no operation is pending and no thread touches a buffer.
  void wait_until_idle();
  /// Ends the progress thread. The caller may then tend the links itself.
  void stop();

 private:
  /// Takes the role of driver, if it is free.
  bool claim() { return !driven_.exchange(true); }
  /// Gives the role up, for a thread that does not hold the lock.
  void resign();
  /// These two need the lock. The first throws if the communicator has failed, and is false if the ticket is done.
  [[nodiscard]] bool admits(const Ticket& ticket) const;
  void submit(const std::shared_ptr<Ticket>& ticket);
  /// For the driver, which gives its role up when `own` is done or, if that is null, when all is.
  void take_turn(std::unique_lock<std::mutex>& lock, const Ticket* own);
  template <typename Predicate>
  void drive_until(Predicate is_over);
  /// For a handler of what driving threw. Returns the communicator's first failure.
  Error fail_all_on_exception();
  void tend_links(std::unique_lock<std::mutex>& lock);
  void take_inbox();
  Error fail_all(const Error& error);
  void ensure_progress_thread();
  void serve();

  CollectiveQueue& collectives_;
  TransferQueues& transfers_;
  link::Poller& poller_;
  link::Keeper& keeper_;
  const bool spans_hosts_;
  Health& health_;
  std::function<void(const Error&)> announce_;
  std::vector<std::shared_ptr<Ticket>> taken_;

  std::mutex mutex_;
  std::condition_variable undriven_;
  std::condition_variable idle_;
  std::vector<std::shared_ptr<Ticket>> inbox_;
  std::atomic<bool> has_mail_ = false;
  /// A driver may clear this with no lock, and then reads the next two. Whoever sets one of those then reads this. All
  /// are sequentially consistent, so at least one of the two threads sees what the other did.
  std::atomic<bool> driven_ = false;
  std::atomic<bool> pending_ = false;  ///< Some ticket is not done.
  std::atomic<int> idle_waiters_ = 0;
  bool tending_ = false;
  link::Counter turns_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace shunt::runtime
