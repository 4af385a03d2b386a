// The only code that links Gloo: a module that `shunt bench --backend gloo` loads. A Gloo context has one interface, so
// an all-reduce is split evenly over one context for each, and the parts run side by side. Other calls use the first.
#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/config.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/rendezvous/prefix_store.h>
#include <gloo/transport/tcp/device.h>

#include <array>
#include <cstdlib>
#include <future>
#include <sstream>

#include "cli/bench/backend.hpp"

namespace shunt::cli {
namespace {

using Context = std::shared_ptr<gloo::Context>;

std::string required(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr || *value == 0) throw Error(ErrorCode::invalid_argument, "--backend gloo needs " + variable);
  return value;
}

double required_number(const std::string& variable) {
  const std::string text = required(variable);
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (*end != 0 || !(value >= 0 && value < 1e9)) {
    throw Error(ErrorCode::invalid_argument, variable + "=" + text + " is not a number from 0 up");
  }
  return value;
}

Context connect(const std::string& interface, gloo::rendezvous::Store& store) {
  const auto context = std::make_shared<gloo::rendezvous::Context>(static_cast<int>(required_number("SHUNT_RANK")),
                                                                   static_cast<int>(required_number("SHUNT_SIZE")));
  if (std::getenv("SHUNT_TIMEOUT") != nullptr) {
    context->setTimeout(std::chrono::milliseconds(static_cast<std::int64_t>(required_number("SHUNT_TIMEOUT") * 1000)));
  }
  gloo::transport::tcp::attr place;
  place.iface = interface;
  place.ai_family = AF_INET;
  std::shared_ptr<gloo::transport::Device> device = gloo::transport::tcp::CreateDevice(place);
  gloo::rendezvous::PrefixStore own_keys(interface, store);
  context->connectFullMesh(own_keys, device);
  return context;
}

template <typename Element>
void reduce_part(const Context& context, const Operation& call, std::size_t first, std::size_t count) {
  using Combine = void (*)(void*, const void*, const void*, std::size_t);
  const std::array<Combine, 4> ops{gloo::sum<Element>, gloo::product<Element>, gloo::max<Element>, gloo::min<Element>};
  gloo::AllreduceOptions options(context);
  if (call.input != call.output) options.setInput(static_cast<Element*>(const_cast<void*>(call.input)) + first, count);
  options.setOutput(static_cast<Element*>(call.output) + first, count);
  options.setReduceFunction(ops.at(static_cast<std::size_t>(call.reduction.op)));
  gloo::allreduce(options);
}

using ReducePart = decltype(&reduce_part<float>);

/// Null for a type that is left out.
ReducePart find_reducer(DataType type) {
  switch (type) {
    case DataType::float32:
      return reduce_part<float>;
    case DataType::float64:
      return reduce_part<double>;
    case DataType::uint64:
      return reduce_part<std::uint64_t>;
    default:
      return nullptr;
  }
}

[[noreturn]] void refuse(const std::string& call) {
  throw Error(ErrorCode::unsupported, call + " is unsupported by --backend gloo");
}

/// A call's buffers, as Gloo takes them.
struct Bytes {
  explicit Bytes(const Operation& call)
      : input(static_cast<char*>(const_cast<void*>(call.input))),
        output(static_cast<char*>(call.output)),
        block(call.count * size_of(call.type)) {}

  char* input;
  char* output;
  std::size_t block;
};

void gather_all(const Context& context, const Operation& call) {
  const auto [input, output, block] = Bytes(call);
  if (block == 0) return;
  gloo::AllgatherOptions options(context);
  if (input != output + context->rank * block) options.setInput(input, block);
  options.setOutput(output, block * context->size);
  gloo::allgather(options);
}

void spread(const Context& context, const Operation& call) {
  const auto [input, output, block] = Bytes(call);
  if (block == 0) return;
  gloo::BroadcastOptions options(context);
  if (context->rank == call.peer && input != output) options.setInput(input, block);
  options.setOutput(output, block);
  options.setRoot(call.peer);
  gloo::broadcast(options);
}

void exchange(const Context& context, const Operation& call) {
  const auto [input, output, block] = Bytes(call);
  if (block == 0) return;
  const std::size_t size = block * context->size;
  std::vector<char> copy(input, input + (input == output ? size : 0));
  gloo::AlltoallOptions options(context);
  options.setInput(copy.empty() ? input : copy.data(), size);
  options.setOutput(output, size);
  gloo::alltoall(options);
}

class GlooBackend final : public Backend {
 public:
  GlooBackend() {
    gloo::rendezvous::FileStore store(required("GLOO_STORE"));
    std::istringstream interfaces(required("GLOO_SOCKET_IFNAME"));
    for (std::string name; std::getline(interfaces, name, ',');) contexts_.push_back(connect(name, store));
  }

  [[nodiscard]] std::string description() const override {
    return "Gloo " + std::to_string(GLOO_VERSION_MAJOR) + "." + std::to_string(GLOO_VERSION_MINOR);
  }

  [[nodiscard]] int rank() const override { return contexts_.front()->rank; }
  [[nodiscard]] int size() const override { return contexts_.front()->size; }
  [[nodiscard]] std::optional<Status> status() const override { return std::nullopt; }

  [[nodiscard]] bool can_reduce(DataType type, ReduceOp op) const override {
    return op <= ReduceOp::min && find_reducer(type) != nullptr;
  }

  void run(const Operation& operation) override {
    const Collective collective = operation.collective;
    const Context& context = contexts_.front();
    if (collective == Collective::all_reduce) return all_reduce_in_parts(operation);
    if (collective == Collective::all_gather) return gather_all(context, operation);
    if (collective == Collective::broadcast) return spread(context, operation);
    if (collective == Collective::all_to_all) return exchange(context, operation);
    if (collective != Collective::barrier) refuse(std::string(name_of(collective)));
    gloo::BarrierOptions options(context);
    gloo::barrier(options);
  }

  void run(const std::vector<Operation>& group) override {
    for (const Operation& operation : group) run(operation);
  }

 private:
  void all_reduce_in_parts(const Operation& call) {
    std::vector<std::future<void>> parts;
    for (std::size_t part = 0; part < contexts_.size(); ++part) {
      const std::size_t first = call.count * part / contexts_.size();
      const std::size_t count = call.count * (part + 1) / contexts_.size() - first;
      if (count == 0) continue;
      const std::launch where = parts.empty() ? std::launch::deferred : std::launch::async;
      parts.push_back(std::async(where, find_reducer(call.type), contexts_[part], call, first, count));
    }
    for (std::future<void>& part : parts) part.get();
  }

  std::vector<Context> contexts_;
};

}  // namespace
}  // namespace shunt::cli

shunt::cli::Backend* shunt_create_backend() { return new shunt::cli::GlooBackend; }
