// The functions of NCCL's API that make, question and end communicators.
#include <atomic>
#include <bit>
#include <cstddef>
#include <span>
#include <string>

#include "devices.hpp"
#include "group.hpp"
#include "handles.hpp"

namespace shunt::nccl {
namespace {

/// The struct grows with each release of NCCL, and a caller's may be shorter or longer than ours.
bool is_blocking(const ncclConfig_t* config, bool fallback) {
  if (config == nullptr) return fallback;
  constexpr ncclConfig_t kFresh = NCCL_CONFIG_INITIALIZER;
  if (config->size < offsetof(ncclConfig_t, cgaClusterSize) || config->magic != kFresh.magic) {
    refuse_argument("the config did not start as NCCL_CONFIG_INITIALIZER");
  }
  if (config->blocking == NCCL_CONFIG_UNDEF_INT) return fallback;
  if (config->blocking != 0 && config->blocking != 1) refuse_argument("the config's `blocking` is neither 0 nor 1");
  return config->blocking == 1;
}

/// Another thread may be reading the place for a handle to abort.
void publish(ncclComm_t& place, ncclComm_t handle) { std::atomic_ref(place).store(handle); }

ncclComm_t& cleared(ncclComm_t* place) {
  publish(required(place, "the place for the new communicator"), nullptr);
  return *place;
}

ncclResult_t submit_with_handle(const Creation& creation, ncclComm_t& place) {
  ncclComm_t handle = add_handle(creation.member);
  publish(place, handle);
  try {
    return submit(creation);
  } catch (...) {
    publish(place, nullptr);
    remove_handle(handle);
    throw;
  }
}

Creation joining(const UniqueId& id, int rank, int ranks, bool blocking, std::optional<int> device) {
  if (rank < 0 || rank >= ranks) {
    refuse_argument("there is no rank " + std::to_string(rank) + " among " + std::to_string(ranks));
  }
  const Options options = choose_device(device);
  return {std::make_shared<Member>(blocking), nullptr, [=] { return Communicator(id, rank, ranks, options); }};
}

ncclResult_t init_rank(ncclComm_t* comm, int ranks, const ncclUniqueId& id, int rank, const ncclConfig_t* config) {
  ncclComm_t& place = cleared(comm);
  return submit_with_handle(joining(std::bit_cast<UniqueId>(id), rank, ranks, is_blocking(config, true), {}), place);
}

void init_all(std::span<ncclComm_t> places, const int* devices) {
  const UniqueId id = UniqueId::create();
  const int ranks = static_cast<int>(places.size());
  std::vector<Creation> creations;
  creations.reserve(places.size());
  for (int rank = 0; rank < ranks; ++rank) {
    creations.push_back(joining(id, rank, ranks, true, devices != nullptr ? devices[rank] : rank));
  }
  create(creations);
  for (int rank = 0; rank < ranks; ++rank) places[rank] = add_handle(creations[rank].member);
}

ncclResult_t split(const std::shared_ptr<Member>& parent, int color, int key, ncclComm_t& place, bool blocking) {
  if (color < NCCL_SPLIT_NOCOLOR) refuse_argument("a colour is NCCL_SPLIT_NOCOLOR or at least 0");
  static_cast<void>(parent->ready());
  const Creation creation{std::make_shared<Member>(blocking), parent,
                          [=] { return parent->joined()->split(color, key); }};
  return color == NCCL_SPLIT_NOCOLOR ? submit(creation) : submit_with_handle(creation, place);
}

/// NCCL ignores a null handle here, and programs count on that for the ranks that a split left out.
void end_with(void (Member::*end)(), ncclComm_t comm) {
  if (comm == nullptr) return;
  std::invoke(end, find_member(comm));
  remove_handle(comm);
}

}  // namespace
}  // namespace shunt::nccl

using namespace shunt::nccl;

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return guard(__func__, [&] {
    ncclUniqueId& place = required(id, "the place for the id");
    place = std::bit_cast<ncclUniqueId>(shunt::UniqueId::create());
  });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  return guard_in_group(__func__, [&] { return init_rank(comm, ranks, id, rank, nullptr); });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank, ncclConfig_t* config) {
  return guard_in_group(__func__, [&] { return init_rank(comm, ranks, id, rank, config); });
}

// All ranks pass the same ids in the same order, so the first is enough.
ncclResult_t ncclCommInitRankScalable(ncclComm_t* comm, int ranks, int rank, int id_count, ncclUniqueId* ids,
                                      ncclConfig_t* config) {
  return guard_in_group(__func__, [&] {
    if (id_count < 1) refuse_argument("at least one id is needed");
    return init_rank(comm, ranks, required(ids, "the list of ids"), rank, config);
  });
}

ncclResult_t ncclCommInitAll(ncclComm_t* comms, int ranks, const int* devices) {
  return guard_in_group(__func__, [&] {
    if (ranks < 1) refuse_argument("at least one rank is needed");
    init_all({&required(comms, "the place for the new communicators"), static_cast<std::size_t>(ranks)}, devices);
  });
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* child, ncclConfig_t* config) {
  return guard_in_group(__func__, [&] {
    ncclComm_t& place = cleared(child);
    const auto parent = find_member(comm);
    return split(parent, color, key, place, is_blocking(config, parent->blocking()));
  });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return guard(__func__, [&] { return find_member(comm)->finalize(); });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return guard(__func__, [&] { end_with(&Member::close, comm); });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return guard(__func__, [&] { end_with(&Member::abort, comm); });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  const char* function = __func__;
  return guard(function, [&] {
    ncclResult_t& place = required(state, "the place for the state");
    const auto member = find_member(comm);
    place = guard(function, [&] { return member->in_progress() ? ncclInProgress : ncclSuccess; });
  });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* ranks) {
  return guard(__func__, [&] { required(ranks, "the place for the count") = find_member(comm)->joined()->size(); });
}

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int* device) {
  return guard(__func__, [&] {
    int& place = required(device, "the place for the device");
    const std::optional<int> bound = find_member(comm)->joined()->device();
    if (!bound) refuse_usage("the communicator is host-only, since not every rank has a CUDA device");
    place = bound.value_or(0);
  });
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return guard(__func__, [&] { required(rank, "the place for the rank") = find_member(comm)->joined()->rank(); });
}
