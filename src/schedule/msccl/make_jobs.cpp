#include <algorithm>
#include <unordered_map>

#include "schedule/msccl/jobs.hpp"

namespace shunt::schedule::msccl {
namespace {

/// The most chunks that MSCCL moves in one step.
constexpr std::uint32_t kMostCount = 71;

struct Home {
  Place place;
  std::uint32_t uses = 0;  ///< With the output as one.
};

struct Access {
  std::uint32_t writer = kNone;
  std::vector<std::uint32_t> readers;
};

class JobMaker {
 public:
  JobMaker(const std::vector<Piece>& pieces, Algorithm& algorithm)
      : pieces_(pieces), algorithm_(algorithm), shape_(algorithm.shape) {}

  std::vector<Job> run() {
    algorithm_.gpus.assign(shape_.ranks, {});
    for (std::uint32_t piece = 0; piece < pieces_.size(); ++piece) add_piece(piece);
    std::ranges::stable_sort(order_, {}, [&](const Turn& turn) { return node_of(turn.piece, turn.node).step; });
    find_input_reads();
    for (std::uint32_t turn = 0; turn < order_.size(); ++turn) make_node(turn);
    for (std::uint32_t piece = 0; piece < pieces_.size(); ++piece) close(piece);
    return std::move(jobs_);
  }

 private:
  struct Turn {
    std::uint32_t piece;
    std::uint32_t node;
  };

  [[nodiscard]] const Node& node_of(std::uint32_t piece, std::uint32_t node) const {
    return pieces_[piece].dataflow.nodes[node];
  }

  [[nodiscard]] std::uint64_t address(std::uint32_t gpu, Place place) const {
    return shape_.address(gpu, place, algorithm_.in_place);
  }

  void add_piece(std::uint32_t index) {
    const Piece& piece = pieces_[index];
    std::vector<Home>& homes = homes_.emplace_back(piece.dataflow.nodes.size(), Home{shape_.in_input(piece.first)});
    for (const auto& [rank, node] : piece.dataflow.outputs) ++homes[node].uses;
    for (std::uint32_t place = 0; place < homes.size(); ++place) {
      const Node& node = piece.dataflow.nodes[place];
      if (node.is_input()) continue;
      check_limit(moved_ += 2 * piece.count, kMaxChunksInAll, "chunks in all steps");
      order_.push_back({index, place});
      ++homes[node.source].uses;
      if (node.is_sum()) ++homes[node.operand].uses;
    }
  }

  void find_input_reads() {
    for (std::uint32_t turn = 0; turn < order_.size(); ++turn) {
      const auto [piece, index] = order_[turn];
      for (const std::uint32_t used : {node_of(piece, index).source, node_of(piece, index).operand}) {
        if (used == kNone || !node_of(piece, used).is_input()) continue;
        const std::uint64_t first = address(node_of(piece, used).rank, homes_[piece][used].place);
        for (std::uint32_t chunk = 0; chunk < pieces_[piece].count; ++chunk) input_free_from_[first + chunk] = turn + 1;
      }
    }
  }

  /// In place, a result must not land on input that a later turn reads.
  [[nodiscard]] bool may_write_output(std::uint32_t gpu, const Piece& piece, std::uint32_t turn,
                                      bool reads_first) const {
    const std::uint64_t first = address(gpu, shape_.in_output(piece.first));
    for (std::uint32_t chunk = 0; chunk < piece.count; ++chunk) {
      const auto found = input_free_from_.find(first + chunk);
      if (found != input_free_from_.end() && found->second > turn + (reads_first ? 1 : 0)) return false;
    }
    return true;
  }

  Place choose_place(std::uint32_t turn, bool is_local) {
    const auto [index, place] = order_[turn];
    const Piece& piece = pieces_[index];
    const Node& node = node_of(index, place);
    const auto output = piece.dataflow.outputs.find(node.rank);
    const bool is_result = output != piece.dataflow.outputs.end() && output->second == place;
    if (is_result && may_write_output(node.rank, piece, turn, !is_local)) return shape_.in_output(piece.first);
    if (node.is_sum()) {
      const Home& operand = homes_[index][node.operand];
      if (operand.uses == 1 && operand.place.buffer == Buffer::scratch) return operand.place;
    }
    std::uint32_t& used = algorithm_.gpus[node.rank].scratch_chunks;
    check_limit(used += piece.count, kMaxChunks, "chunks of scratch on a GPU");
    return {Buffer::scratch, used - piece.count};
  }

  void make_node(std::uint32_t turn) {
    const auto [index, place] = order_[turn];
    const Piece& piece = pieces_[index];
    const Node& node = node_of(index, place);
    const std::uint32_t sender = node_of(index, node.source).rank;
    const Place target = homes_[index][place].place = choose_place(turn, sender == node.rank);
    const Place source = homes_[index][node.source].place;
    const Place operand = node.is_sum() ? homes_[index][node.operand].place : target;
    if (sender == node.rank) {
      copy(piece, node.rank, operand, target);
      add(piece, {{node.rank, kNone, piece.lane, {&kReduce, source, target}}});
      return;
    }
    add(piece, {{sender, node.rank, piece.lane, {&kSend, source, source}},
                {node.rank, sender, piece.lane, {node.is_sum() ? &kReceiveReduce : &kReceive, operand, target}}});
  }

  void close(std::uint32_t index) {
    const Piece& piece = pieces_[index];
    for (const auto& [rank, node] : piece.dataflow.outputs) {
      copy(piece, rank, homes_[index][node].place, shape_.in_output(piece.first));
    }
  }

  void copy(const Piece& piece, std::uint32_t gpu, Place source, Place target) {
    const bool always_in_place = !algorithm_.out_of_place;
    if (shape_.address(gpu, source, always_in_place) == shape_.address(gpu, target, always_in_place)) return;
    add(piece, {{gpu, kNone, piece.lane, {&kCopy, source, target}}});
  }

  /// Repeats the jobs until they cover the piece.
  void add(const Piece& piece, std::initializer_list<Job> pattern) {
    for (std::uint32_t done = 0; done < piece.count; done += kMostCount) {
      for (Job job : pattern) {
        job.step.source = job.step.source + done;
        job.step.target = job.step.target + done;
        job.step.count = std::min(kMostCount, piece.count - done);
        find_hazards(job);
        jobs_.push_back(std::move(job));
      }
    }
  }

  void find_hazards(Job& job) {
    const std::uint32_t index = jobs_.size();
    for (std::uint32_t chunk = 0; chunk < job.step.count; ++chunk) {
      if (job.step.type->reads) {
        Access& access = accesses_[address(job.gpu, job.step.source + chunk)];
        job.after.push_back(access.writer);
        access.readers.push_back(index);
      }
      if (job.step.type->writes) {
        Access& access = accesses_[address(job.gpu, job.step.target + chunk)];
        job.after.push_back(access.writer);
        job.after.insert(job.after.end(), access.readers.begin(), access.readers.end());
        access = {index};
      }
    }
    std::erase_if(job.after, [&](std::uint32_t other) { return other == kNone || other == index; });
    std::ranges::sort(job.after);
    job.after.erase(std::unique(job.after.begin(), job.after.end()), job.after.end());
  }

  const std::vector<Piece>& pieces_;
  Algorithm& algorithm_;
  const Shape& shape_;
  std::vector<std::vector<Home>> homes_;  ///< By piece and node.
  std::vector<Turn> order_;
  std::unordered_map<std::uint64_t, std::uint32_t> input_free_from_;  ///< The turn after the last that reads a chunk.
  std::unordered_map<std::uint64_t, Access> accesses_;
  std::vector<Job> jobs_;
  std::size_t moved_ = 0;
};

}  // namespace

std::vector<Job> make_jobs(const std::vector<Piece>& pieces, Algorithm& algorithm) {
  return JobMaker(pieces, algorithm).run();
}

}  // namespace shunt::schedule::msccl
