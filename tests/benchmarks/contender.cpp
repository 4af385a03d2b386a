// usage: LAUNCHER contender_benchmark shunt|mpi|gloo|bare SOCKET
// One rank of one library in a contest. It sleeps until the referee at the Unix socket gives it a turn, so libraries
// that cannot share a process still take turns milliseconds apart. It says its library's name, and then answers each
//   COLLECTIVE TYPE BYTES IN_PLACE CALLS CHECKS
// with "SECONDS_A_CALL WRONG_ELEMENTS", or with "unsupported".
#include <sched.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdio>
#include <iostream>
#include <sstream>

#include "bare_loop.hpp"
#include "base/clock.hpp"
#include "base/fail.hpp"
#include "cli/bench/workload.hpp"

namespace shunt::cli {
namespace {

class Referee {
 public:
  explicit Referee(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    if (!stream_ || connect(fileno(stream_.get()), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
      fail_system("reach the referee");
  }

  void say(const std::string& line) { dprintf(fileno(stream_.get()), "%s\n", line.c_str()); }

  /// Empty once the contest is over.
  std::string hear() {
    std::array<char, 256> line{};
    return std::fgets(line.data(), line.size(), stream_.get()) != nullptr ? line.data() : "";
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_{fdopen(socket(AF_UNIX, SOCK_STREAM, 0), "r"), std::fclose};
};

template <typename Enumeration>
Enumeration find_named(const std::string& name) {
  int value = 0;
  while (name_of(static_cast<Enumeration>(value)) != name) ++value;
  return static_cast<Enumeration>(value);
}

/// Where there are enough cores, every library's rank r gets the same one.
void take_a_core(const Backend& backend) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < backend.size()) return;
  for (int core = 0, allowed = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &cores) && allowed++ != backend.rank()) CPU_CLR(core, &cores);
  }
  sched_setaffinity(0, sizeof cores, &cores);
}

class Contender {
 public:
  explicit Contender(Backend& backend) : backend_(backend) {}

  std::string take_turn(std::istringstream words) {
    std::string collective;
    std::string type;
    Case what{.ranks = backend_.size(), .aligns_blocks = false};
    bool in_place = false;
    int calls = 0;
    bool checks = false;
    if (!(words >> collective >> type >> what.requested_bytes >> in_place >> calls >> checks))
      fail(ErrorCode::invalid_argument, "the referee's line is malformed");
    what.collective = find_named<Collective>(collective);
    what.type = find_named<DataType>(type);
    if (reduces(what.collective)) what.op = ReduceOp::sum;
    if (has_root(what.collective)) what.root = 0;
    if (what.op && !backend_.can_reduce(what.type, *what.op)) return "unsupported";
    make_room(what.requested_bytes);
    try {
      const Team team(what, backend_, in_place ? outputs_ : inputs_, outputs_);
      const std::uint64_t wrong = checks ? check(team) : 0;
      return fmt::format("{} {}", time_calls(team.groups(), calls), wrong);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      return "unsupported";
    }
  }

 private:
  void make_room(std::size_t bytes) {
    if (bytes <= room_) return;
    room_ = bytes;
    inputs_ = make_buffers(bytes, backend_);
    outputs_ = make_buffers(bytes, backend_);
  }

  std::uint64_t check(const Team& team) {
    team.reset();
    backend_.prepare(team.groups(), 1, 1)();
    return team.count_wrong();
  }

  /// The first calls take the caches back from the contender before.
  double time_calls(const Groups& groups, int count) {
    const Calls calls = backend_.prepare(groups, count, 1);
    backend_.prepare(groups, (count + 3) / 4, 1)();
    backend_.run(barrier());
    const Instant start = Clock::now();
    calls();
    return to_seconds(Clock::now() - start) / count;
  }

  Backend& backend_;
  std::size_t room_ = 0;
  Buffers inputs_;
  Buffers outputs_;
};

void contend(const std::string& library, const std::string& socket) {
  const std::unique_ptr<Backend> backend = library == "shunt"  ? open_shunt({})
                                           : library == "bare" ? open_bare_loop(socket + ".ring")
                                                               : open_module(library);
  take_a_core(*backend);
  Referee referee(socket);
  referee.say(backend->description());
  Contender contender(*backend);
  for (std::string line = referee.hear(); !line.empty(); line = referee.hear()) {
    referee.say(contender.take_turn(std::istringstream(line)));
  }
}

}  // namespace
}  // namespace shunt::cli

int main(int count, char** arguments) {
  try {
    if (count != 3) throw std::invalid_argument("usage: contender_benchmark shunt|mpi|gloo|bare SOCKET");
    shunt::cli::contend(arguments[1], arguments[2]);
    return 0;
  } catch (const std::exception& exception) {
    std::cerr << exception.what() << '\n';
    return 1;
  }
}
