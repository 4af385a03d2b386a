// How the shim reaches the rest of Shunt.
#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "nccl_api/world.hpp"

namespace shunt::testing {
namespace {

TEST(NcclLoading, ShuntStaysOutOfTheGlobalScope) {
  const World world = World::joined(1);
  void* core = dlopen(std::filesystem::path(SHIM_PATH).replace_filename("libshunt-nccl-core.so").c_str(),
                      RTLD_NOW | RTLD_NOLOAD);
  ASSERT_NE(core, nullptr);
  // shunt::version() and google::protobuf::ShutdownProtobufLibrary().
  for (const char* name : {"_ZN5shunt7versionEv", "_ZN6google8protobuf23ShutdownProtobufLibraryEv"}) {
    EXPECT_NE(dlsym(core, name), nullptr) << name;
    EXPECT_EQ(dlsym(RTLD_DEFAULT, name), nullptr) << name;
  }
  dlclose(core);
}

#define FUNCTION_OF(library, name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))

TEST(NcclLoading, AShimWithoutItsCoreKnowsItsVersionAndNamesWhatIsMissing) {
  const std::filesystem::path folder = ::testing::TempDir() + "shunt-shim-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  std::filesystem::copy_file(SHIM_PATH, folder / "shim.so");
  void* shim = dlopen((folder / "shim.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  std::filesystem::remove_all(folder);
  ASSERT_NE(shim, nullptr) << dlerror();

  int version = 0;
  EXPECT_EQ(FUNCTION_OF(shim, ncclGetVersion)(&version), ncclSuccess);
  EXPECT_EQ(version, 22809);
  ncclUniqueId id{};
  EXPECT_EQ(FUNCTION_OF(shim, ncclGetUniqueId)(&id), ncclSystemError);
  EXPECT_THAT(FUNCTION_OF(shim, ncclGetLastError)(nullptr), ::testing::HasSubstr("libshunt-nccl-core.so"));
  dlclose(shim);
}

}  // namespace
}  // namespace shunt::testing
