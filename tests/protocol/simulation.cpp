#include "protocol/simulation.hpp"

#include "base/fail.hpp"
#include "protocol/circuit.hpp"
#include "protocol/saboteur.hpp"

namespace shunt::protocol {
namespace {

/// Within this time of the last slice or fault, every rank must have moved on or have its error. Beyond the patience,
/// it allows for a probe to be sent and for TCP to fall silent.
constexpr Duration kLongestStandstill = kPatience + 8s;
/// The control tree is up before anything fails.
constexpr Duration kStartUp = 100ms;

class Job {
 public:
  Job(std::uint64_t seed, Tally& tally)
      : dice_(seed),
        scenario_(dice_),
        network_(agenda_, scenario_.ranks, scenario_.rails, scenario_.buffer),
        referee_(network_, tally),
        saboteur_(scenario_, network_, ranks_, dice_, referee_) {
    const Surroundings surroundings{
        scenario_, network_, exchanges_, dice_, referee_, poller_, std::bind_front(&Saboteur::on_call, &saboteur_)};
    for (std::uint32_t rank = 0; rank < scenario_.ranks; ++rank) {
      shape_paths_from(rank);
      ranks_.emplace_back(rank, surroundings);
    }
    for (std::uint32_t rank = 1; rank < scenario_.ranks; ++rank) join_parent(rank);
    agenda_.after(kStartUp, [this] { start(); });
  }

  void run() {
    while (!is_over()) {
      if (!agenda_.step(referee_.last_news() + kLongestStandstill)) throw Violation{"hang: nothing moves"};
    }
    for (const Rank& rank : ranks_) rank.count_traffic();
    referee_.count(has_trouble() ? "jobs with a crash or an error" : "jobs completed");
  }

  /// The faults, and where each rank has got to.
  std::string describe() {
    for (const Rank& rank : ranks_) referee_.note(rank.describe());
    return fmt::format("\n  with {} rails{}", scenario_.rails, referee_.notes());
  }

 private:
  void shape_paths_from(std::uint32_t rank) {
    for (std::uint32_t peer = 0; peer < scenario_.ranks; ++peer) {
      for (std::uint32_t rail = 0; rail < scenario_.rails; ++rail) {
        Path& path = network_.path({rank, peer, rail});
        path.delay = dice_.span(scenario_.delay / 2, scenario_.delay * 2);
        path.frame_time = dice_.span(scenario_.delay / 20, scenario_.delay / 2);
      }
    }
  }

  void join_parent(std::uint32_t rank) {
    const std::uint32_t parent = (rank - 1) / 2;
    Circuit& circuit = network_.connect({rank, parent, 0}, parent);
    ranks_[rank].join_tree(parent, circuit.open(0));
    ranks_[parent].join_tree(rank, circuit.open(1));
  }

  void start() {
    saboteur_.on_start();
    for (Rank& rank : ranks_) rank.start_after(dice_.span(10us, dice_.one_in(10) ? 3s : 10ms));
  }

  bool has_trouble() {
    for (std::uint32_t rank = 0; rank < scenario_.ranks; ++rank) {
      if (network_.host(rank).has_crashed) return true;
      if (rank > 0 && !network_.will_join(rank, (rank - 1) / 2)) return true;
    }
    return referee_.has_seen_failure();
  }

  bool is_over() {
    const auto has_final_plan = [&](const Rank& rank) { return referee_.is_final(rank.newest_plan()); };
    return std::ranges::all_of(ranks_, &Rank::is_over) &&
           (has_trouble() || std::ranges::all_of(ranks_, has_final_plan));
  }

  Dice dice_;
  Scenario scenario_;
  Agenda agenda_;
  Network network_;
  Referee referee_;
  link::Poller poller_{link::Poller::Manner::sleep};
  std::vector<FakeExchange*> exchanges_;
  std::deque<Rank> ranks_;
  Saboteur saboteur_;
};

}  // namespace

std::optional<std::string> simulate(std::uint64_t seed, Tally& tally) {
  Job job(seed, tally);
  try {
    job.run();
    return std::nullopt;
  } catch (const Violation& violation) {
    return violation.text + job.describe();
  } catch (const Error& error) {
    return fmt::format("spurious error: {}{}", error.what(), job.describe());
  }
}

}  // namespace shunt::protocol
