#include "memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>

namespace emulator {
namespace {

constexpr std::size_t kPoisonedBytes = 1 << 20;
constexpr Word kHandleMagic = 0x726f74616c756d65;

struct Registry {
  std::mutex mutex;
  std::map<Word, AllocationPointer> allocations;
  std::uint32_t peers[kMaxDevices] = {};
};

/// Never destroyed, since streams may run while the process exits.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

/// An importer opens the owner's file through /proc, which works across network and mount namespaces.
struct Handle {
  Word magic;
  Word inode;
  Word size;
  int process;
  int file;
  int device;
};

std::size_t page_size() { return sysconf(_SC_PAGESIZE); }

std::size_t file_size(std::size_t size) {
  const std::size_t pages = round_up(size, page_size());
  return pages + pages / kStampedBytes * sizeof(Word);
}

std::byte* map(std::size_t size, int protection, int flags, int file) {
  void* place = mmap(nullptr, size, protection, flags | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  return place == MAP_FAILED ? nullptr : static_cast<std::byte*>(place);
}

int create_file(std::size_t size) {
  const int file = memfd_create("cuda-emulator", MFD_CLOEXEC);
  if (file >= 0 && ftruncate(file, static_cast<off_t>(file_size(size))) == 0) return file;
  const std::string reason = std::strerror(errno);
  if (file >= 0) close(file);
  fail(cudaErrorMemoryAllocation, "cannot create device memory: " + reason);
}

Word inode_of(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 ? status.st_ino : 0;
}

/// In a process namespace that has not mounted its own /proc, this differs from getpid().
int process_in_proc() {
  char name[32] = {};
  return readlink("/proc/self", name, sizeof name - 1) > 0 ? std::stoi(name) : getpid();
}

AllocationPointer remember(AllocationPointer allocation) {
  const std::lock_guard lock(registry().mutex);
  registry().allocations[allocation->start] = allocation;
  return allocation;
}

}  // namespace

// The spare page keeps an overrun from landing in the next allocation.
Allocation::Allocation(Origin made_by, int owner, std::size_t length, int shared_file)
    : Region{.size = length, .is_global = true}, origin(made_by), device(owner), file(shared_file) {
  const bool on_host = origin == Origin::host;
  mapped_size_ = on_host ? size + page_size() : file_size(size);
  bytes = map(mapped_size_, PROT_READ | PROT_WRITE, MAP_SHARED, file);
  start = reinterpret_cast<Word>(on_host ? bytes : map(size + page_size(), PROT_NONE, MAP_PRIVATE, -1));
  if (bytes == nullptr || start == 0) {
    unmap();
    fail(cudaErrorMemoryAllocation);
  }
  if (!on_host) stamps = reinterpret_cast<Word*>(bytes + round_up(size, page_size()));
}

Allocation::~Allocation() { unmap(); }

void Allocation::unmap() const {
  if (bytes != nullptr) munmap(bytes, mapped_size_);
  if (start != 0 && origin != Origin::host) munmap(pointer(), size + page_size());
  if (file >= 0) close(file);
}

void Allocation::poison() const { std::memset(bytes, kFreshPoison, std::min(size, kPoisonedBytes)); }

// Giving pages back clears them without touching them.
void Allocation::fill(const void* place, int value, std::size_t length) const {
  std::byte* first = bytes_at(place);
  const std::size_t whole = length / page_size() * page_size();
  const bool removed = value == 0 && length > kPoisonedBytes && madvise(first, whole, MADV_REMOVE) == 0;
  std::memset(removed ? first + whole : first, value, removed ? length - whole : length);
}

AllocationPointer allocate(Origin origin, int device, std::size_t size) {
  require(size <= kDeviceBytes, cudaErrorMemoryAllocation);
  const int file = origin == Origin::device ? create_file(size) : -1;
  const auto allocation = std::make_shared<Allocation>(origin, device, size, file);
  allocation->poison();
  return remember(allocation);
}

void deallocate(const Allocation& allocation) {
  const std::lock_guard lock(registry().mutex);
  registry().allocations.erase(Word{allocation.start});
}

AllocationPointer find_allocation(Word address) {
  const std::lock_guard lock(registry().mutex);
  auto after = registry().allocations.upper_bound(address);
  if (after == registry().allocations.begin()) return nullptr;
  const AllocationPointer& allocation = (--after)->second;
  return allocation->holds(address, 1) ? allocation : nullptr;
}

std::vector<AllocationPointer> allocations_of(int device) {
  const std::lock_guard lock(registry().mutex);
  std::vector<AllocationPointer> found;
  for (const auto& [start, allocation] : registry().allocations) {
    if (allocation->device == device) found.push_back(allocation);
  }
  return found;
}

cudaIpcMemHandle_t export_allocation(const Allocation& allocation) {
  require(allocation.origin == Origin::device);
  const Handle handle{kHandleMagic,      inode_of(allocation.file), allocation.size,
                      process_in_proc(), allocation.file,           allocation.device};
  cudaIpcMemHandle_t opaque{};
  std::memcpy(&opaque, &handle, offsetof(Handle, device) + sizeof handle.device);
  return opaque;
}

AllocationPointer import_allocation(const cudaIpcMemHandle_t& handle, int device) {
  Handle owner{};
  std::memcpy(&owner, &handle, sizeof owner);
  require(owner.magic == kHandleMagic && owner.device >= 0 && owner.device < kMaxDevices);
  require(owner.process != process_in_proc(), cudaErrorDeviceUninitialized);
  require(owner.device == device || settings().peer_access, cudaErrorPeerAccessUnsupported);
  const std::string path = "/proc/" + std::to_string(owner.process) + "/fd/" + std::to_string(owner.file);
  struct stat status {};
  const bool is_same = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == owner.inode;
  const int file = is_same ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) fail(cudaErrorMapBufferObjectFailed, "the memory of an IPC handle is freed or out of reach: " + path);
  const auto allocation = std::make_shared<Allocation>(Origin::import, owner.device, owner.size, file);
  allocation->importer = device;
  return remember(allocation);
}

bool enable_peer_access(int device, int peer) {
  const std::lock_guard lock(registry().mutex);
  std::uint32_t& peers = registry().peers[device];
  return (std::exchange(peers, peers | 1U << peer) >> peer & 1) == 0;
}

// As in CUDA, peer access does not cover pools, and an import belongs to the device that opened it.
bool can_reach(int device, const Allocation& allocation) {
  if (allocation.origin == Origin::import) return allocation.importer == device;
  if (allocation.origin == Origin::host || allocation.device == device) return true;
  const std::lock_guard lock(registry().mutex);
  return allocation.origin == Origin::device && (registry().peers[device] >> allocation.device & 1) != 0;
}

}  // namespace emulator
