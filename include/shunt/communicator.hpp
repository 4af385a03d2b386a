#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "shunt/device.hpp"
#include "shunt/error.hpp"
#include "shunt/operation.hpp"
#include "shunt/rule.hpp"
#include "shunt/schedule.hpp"
#include "shunt/status.hpp"

namespace shunt {

namespace runtime {
class Runtime;
struct Ticket;
}  // namespace runtime

/// The library's version, as "major.minor.patch".
SHUNT_API const char* version();

/// Settings by name, such as {"SHUNT_ADAPT", "off"}. They take precedence over the environment.
using Options = std::map<std::string, std::string>;

/// Where the ranks of one new communicator meet. One process creates it and hands its bytes to every rank.
/// It holds the job's token, so treat it as a secret.
struct SHUNT_API UniqueId {
  /// Starts a thread in this process that serves the meeting; the process must live until the ranks have met.
  static UniqueId create(const Options& options = {});

  std::array<std::byte, 128> bytes{};
};

/// Operations in flight. Dropping a Request neither waits for them nor cancels them.
class SHUNT_API Request {
 public:
  /// Returns when all the operations are complete, or throws their error.
  void wait() const;
  /// True when `wait` would return or throw at once.
  [[nodiscard]] bool done() const;
  /// Calls `callback` once, when the request is done: now if it already is, and otherwise on the thread that drives
  /// the communicator. So it must be brief, must not throw, and must not call or destroy the communicator.
  void when_done(std::function<void()> callback) const;

 private:
  friend class Communicator;
  explicit Request(std::shared_ptr<runtime::Ticket> ticket);
  std::shared_ptr<runtime::Ticket> ticket_;
};

/// One rank's end of a job. Any thread may call any method.
///
/// Every rank issues the same collectives in the same order, and they run in that order. On the host, sends and
/// receives run beside them. An operation refused for its arguments has no effect. Any other failure is final: it
/// reaches every rank, and all pending and later operations throw it.
class SHUNT_API Communicator {
 public:
  /// Returns when all `size` ranks have joined. A request to `stop` makes it throw `aborted`, and fails the start on
  /// the ranks that have come. A start that fails ends its meeting, also if the request was there from the outset.
  Communicator(const UniqueId& id, int rank, int size, const Options& options = {}, const std::stop_token& stop = {});
  /// Joins the ranks that `shunt run`, mpirun, srun or torchrun started. Without a launcher the job has one rank.
  static Communicator from_environment(const Options& options = {});

  Communicator(Communicator&& other) noexcept;
  Communicator& operator=(Communicator&& other) noexcept;
  /// Waits for pending operations. Call `abort` first to drop them.
  ~Communicator();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// Refuses an operation's arguments as `run` would, and starts nothing. For those who gather a group.
  void check(const Operation& operation);
  /// Returns when the operation is complete. The calling thread does the work, unless a background thread is active.
  void run(const Operation& operation);
  /// Runs a group: all are started before any is waited for. If one is refused, none is started.
  void run(const std::vector<Operation>& group);
  /// Returns at once; a background thread does the work.
  [[nodiscard]] Request start(const Operation& operation);
  [[nodiscard]] Request start(const std::vector<Operation>& group);

  /// The CUDA device that SHUNT_DEVICE chose. Empty unless every rank has one.
  [[nodiscard]] std::optional<int> device() const;
  /// Enqueues the operation on a stream of that device, which a graph may be capturing, and returns. A failure ends the
  /// kernel and shows in `error`. Enqueued collectives have an order of their own, apart from those that are run or
  /// started, and all ranks must issue a call in the same one of the two ways.
  void enqueue(const Operation& operation, Stream stream);
  /// The group runs after the earlier work of all the streams and before their later work: first its collectives in
  /// order, then its sends and receives together.
  void enqueue(const std::vector<Operation>& group, const std::vector<Stream>& streams);
  /// Whether all that was enqueued, or launched in a graph, has ended.
  [[nodiscard]] bool idle() const;

  /// A collective. Ranks of one colour form a new communicator, ordered by key and then by rank. A negative colour
  /// joins none. The new communicator inherits the options. A request to `stop` ends the wait, and aborts this
  /// communicator too if the colours are still being exchanged.
  std::optional<Communicator> split(int color, int key, const std::stop_token& stop = {});

  /// Makes a communicator of all ranks but `excluded`, in their present order and with these options. Each of them
  /// calls it with the same ranks, which may be none, and the excluded take no part. It works whether or not this
  /// communicator has failed, and leaves it as it is, so a shrink that throws can be tried again. A request to `stop`
  /// ends the wait.
  [[nodiscard]] Communicator shrink(const std::vector<int>& excluded, const std::stop_token& stop = {});
  /// Asks every rank for a sign of life, and returns in order those that give none within `patience`: they have died or
  /// destroyed their communicator, or are frozen or out of reach. Not a collective, and it works after a failure.
  [[nodiscard]] std::vector<int> lost_ranks(std::chrono::milliseconds patience = std::chrono::seconds(2)) const;

  /// Revokes the communicator: fails all pending and later operations, here and on the other ranks, and ends any split
  /// or shrink that is under way here. It needs no other rank, and a shrink may follow. When it returns, host
  /// buffers may be reused or freed. Device buffers are in use until their streams have completed.
  void abort() noexcept;
  /// The failure that ended this communicator, if any.
  [[nodiscard]] std::optional<Error> error() const;

  /// Makes a schedule known on this rank by its name, for `swap` and `set_rules`, which send it to the other ranks.
  void admit(const Schedule& schedule);
  /// Runs `collective` on an admitted schedule or a built-in algorithm wherever no rule applies. "auto" gives the
  /// choice back to the cost model.
  ///
  /// One rank may call it, or all. It returns when every rank has staged the change, while collectives go on. The
  /// ranks agree during the next collective that they start, and the one after it runs the new plan. If any rank
  /// refuses the change, this throws and the old plan runs on.
  void swap(Collective collective, const std::string& schedule);
  /// Replaces the rules, of which the first that matches a call decides. Takes effect as `swap` does.
  void set_rules(const std::vector<Rule>& rules);
  /// Sets this rank's value of an attribute. The next collective carries it, and rules see it from the one after.
  void set_attribute(const std::string& name, double value);

  /// The size of the buffer in which a dispatch leaves what its combines need.
  [[nodiscard]] std::size_t routing_bytes(const Experts& experts) const;
  /// Takes how many tokens chose each expert, and returns for each the number that it should have in future, so that
  /// hosts and then ranks get even loads and few experts move. It changes nothing, and gives every rank the same
  /// answer.
  [[nodiscard]] std::vector<int> propose_placement(const std::vector<double>& loads) const;

  [[nodiscard]] Status status() const;

 private:
  explicit Communicator(std::unique_ptr<runtime::Runtime> runtime);
  [[nodiscard]] runtime::Runtime& runtime() const;
  std::unique_ptr<runtime::Runtime> runtime_;
};

}  // namespace shunt
