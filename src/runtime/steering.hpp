#pragma once

#include <list>
#include <mutex>
#include <thread>

#include "control/control_plane.hpp"
#include "link/link.hpp"
#include "repair/repairer.hpp"
#include "runtime/link_compression.hpp"
#include "runtime/status_board.hpp"

namespace shunt::runtime {

/// Joins a rank's links, status and solver to the loop that the control plane runs. Any thread may call the methods.
class Steering final : public control::Helm {
 public:
  Steering(const control::Membership& membership, const Settings& settings, const Site& site,
           control::ControlPlane& control, StatusBoard& board);
  ~Steering() override;

  /// What the links of one driving thread need. For start-up only.
  link::Network add_driver(link::Poller::Manner manner, link::Traffic& traffic);
  /// Present on the rank that runs the policy.
  [[nodiscard]] std::optional<adapt::Terrain> terrain() const;
  /// For that rank, on the policy's thread.
  [[nodiscard]] fabric::Fabric measured_fabric(const adapt::Policy& policy) const;
  [[nodiscard]] AdaptMode mode() const { return mode_; }
  /// Null unless the job may compress.
  [[nodiscard]] LinkCompression* compression() const { return compression_.get(); }

  /// This rank's, as adapt::synthesise_rail_shares gives them, or empty for even ones. For the control thread.
  std::vector<std::uint16_t> rail_shares(const adapt::Table& table);

  /// These four pass on what the monitor has seen.
  void on_calls(adapt::CallWindow window);
  void on_uneven_lanes(adapt::Change change);
  void on_demand(adapt::Demand demand);
  void publish(const Decision& decision) { control_.publish(decision); }

  void on_connection() override;
  void pause_until(Instant end, std::uint32_t spared_rails) override;
  void pardon() override;
  void note_departure(std::uint32_t rank) override { guidance_.note_departure(rank); }
  [[nodiscard]] bool is_quiet() const override;
  void on_bulletin(const adapt::Bulletin& bulletin) override;
  void solve(adapt::Case problem) override;

 private:
  struct Driver {
    Driver(link::Poller::Manner manner, const link::Guidance& guidance, link::Keeper::Callbacks callbacks)
        : poller(manner), keeper(poller, guidance, std::move(callbacks)) {}

    link::Poller poller;
    link::Keeper keeper;
  };

  [[nodiscard]] repair::Setting describe_setting() const;
  [[nodiscard]] adapt::Terrain describe_terrain() const;
  /// Tells the links which rails are slow or dead.
  void advise(const adapt::Findings& findings);
  void on_complaint(const link::Complaint& complaint);
  void on_cut(const link::Bundle::Cut& cut);
  [[nodiscard]] std::uint32_t station_of(std::uint32_t rank) const;

  const control::Membership& membership_;
  const Site& site_;
  const AdaptMode mode_;
  const Duration timeout_;
  const Log log_;
  control::ControlPlane& control_;
  StatusBoard& board_;
  const std::vector<std::uint32_t> first_ranks_;  ///< By station.
  link::Guidance guidance_;
  std::unique_ptr<LinkCompression> compression_;
  std::list<Driver> drivers_;
  std::array<std::atomic<Instant>, wire::kMaxRails> next_warning_{};

  std::optional<adapt::Terrain> terrain_;   ///< Once a plan has a demand.
  std::optional<repair::Setting> setting_;  ///< On the rank that runs the policy.
  std::unique_ptr<repair::Repairer> repairer_;
  std::thread solver_;
};

}  // namespace shunt::runtime
