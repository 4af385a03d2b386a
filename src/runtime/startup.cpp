#include "runtime/startup.hpp"

#include <mutex>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "control/launcher.hpp"

namespace shunt::runtime {
namespace {

control::Application read_settings(const std::map<std::string, std::string>& options) {
  control::Application application;
  application.settings = Settings::read_leniently(options, application.problem);
  static std::once_flag warned;
  std::call_once(warned, [&] {
    for (const std::string& name : unknown_settings()) {
      Log(application.settings.log_level).warn(name + " is not a setting; `shunt info` lists them");
    }
  });
  return application;
}

std::unique_ptr<gpu::Device> open_device(const Settings& settings) {
  const std::optional<int> ordinal = settings.device || !settings.uses_device ? settings.device : current_device();
  try {
    return ordinal ? gpu::driver().open(*ordinal) : nullptr;
  } catch (const Error& error) {
    fail(error.code(), "SHUNT_DEVICE={}: {}", settings.values.at("SHUNT_DEVICE"), error.what());
  }
}

Startup attend(const control::Venue& venue, control::Application application) {
  std::vector<VerifiedPointer> schedules;
  std::unique_ptr<gpu::Device> device;
  try {
    if (!application.problem) schedules = load_configured_schedules(application.settings, application.size);
    if (!application.problem) device = open_device(application.settings);
  } catch (const std::exception& exception) {
    application.problem = as_error(exception);
  }
  application.terms["the schedules of SHUNT_SCHEDULES"] = list_schedules(schedules);
  application.has_device = device != nullptr;
  control::Joined joined = control::meet(venue, application);
  if (joined.membership.rank_without_device) device.reset();

  const Settings& settings = application.settings;
  if (application.rank == 0 && schedules.empty() && !settings.schedule_paths.empty()) {
    Log(settings.log_level)
        .warn(fmt::format("no schedule of SHUNT_SCHEDULES is for {} ranks, so built-in ones run", application.size));
  }
  return {settings, std::move(schedules), std::move(joined), std::move(device)};
}

}  // namespace

Startup join_at(const control::Venue& venue, int rank, int size, const std::map<std::string, std::string>& options) {
  if (size < 1) fail(ErrorCode::invalid_argument, "a communicator cannot have {} ranks", size);
  if (rank < 0 || rank >= size)
    fail(ErrorCode::invalid_argument, "rank {} is not among the ranks 0 to {}", rank, size - 1);
  control::Application application = read_settings(options);
  application.rank = rank;
  application.size = size;
  return attend(venue, std::move(application));
}

Startup join_launched(const std::map<std::string, std::string>& options) {
  control::Application application = read_settings(options);
  control::Launch launch;
  try {
    launch = control::find_launch(application.settings);
  } catch (const Error& error) {
    throw application.problem.value_or(error);
  }
  application.rank = launch.rank;
  application.size = launch.size;
  return attend(launch.venue, std::move(application));
}

}  // namespace shunt::runtime
