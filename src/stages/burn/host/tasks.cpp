#include "stages/burn/host/tasks.h"

#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <future>

#include "core/json.h"
#include "core/text.h"
#include "options/command.h"
#include "os/files.h"
#include "os/process.h"
#include "stages/burn/host/load.h"

namespace shakedown::burn {
namespace {

// Libraries may print lines of their own.
constexpr std::string_view burn_answer_prefix = "shakedown-burn ";

template <typename Result, typename Work>
[[noreturn]] void answer_as_burn_worker(const Work& work) {
  Result result;
  try {
    work(result);
  } catch (const DeviceError& error) {
    result.failure = Failure{error.what(), true};
  } catch (const Error& error) {
    result.failure = Failure{error.what() + ("; " + error.next_step)};
  }
  std::puts(("\n" + std::string(burn_answer_prefix) + to_text(result)).c_str());
  std::fflush(nullptr);
  // The libraries' own exit handlers would wait for a GPU that may hang.
  std::_Exit(0);
}

int run_burn_worker(const Arguments& arguments) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const std::vector<std::string>& words = arguments.command;
  const Json given = words.size() == 2 ? try_json_text(words[1]) : Json{};
  if (!given.is_object()) {
    throw bad_input({}, "this is one part of a burn, and was not told which",
                    "run `shakedown accept`, which starts it");
  }
  const auto order = given.get<Order>();
  const auto open = [&](int index) {
    return order.on_gpus ? open_gpu(index, order.library) : open_cpu();
  };
  if (words[0] == "survey") {
    answer_as_burn_worker<Survey>(
        [&](Survey& survey) { survey = order.on_gpus ? survey_gpus() : survey_cpu(); });
  }
  if (words[0] == "copies") {
    answer_as_burn_worker<Copies>([&](Copies& copies) {
      std::map<int, std::unique_ptr<Device>> devices;
      for (const int index : order.devices) devices[index] = open(index);
      time_copies(devices, copies.made);
    });
  }
  answer_as_burn_worker<Burnt>(
      [&](Burnt& burnt) { burn_device(*open(order.devices.at(0)), order, burnt); });
}

template <typename Result>
Result ask_burn_worker(const std::string& work, const Order& order, Environment env,
                       Seconds limit) {
  // Numbers the GPUs as nvidia-smi does.
  env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
  const os::Finished run = os::run(
      {.argv = {os::own_executable(), "burn-worker", "--", work, to_text(order)}, .env = env},
      limit);
  for (const std::string_view line : split(run.output, '\n')) {
    if (line.starts_with(burn_answer_prefix)) {
      return parse_json_text(line.substr(burn_answer_prefix.size())).get<Result>();
    }
  }
  Result result;
  if (!run.status) {
    result.failure = Failure{"it hung, and was ended after " + format_duration(limit), true};
  } else {
    const std::string_view said = split(trim(run.errors), '\n').back();
    result.failure = Failure{"its process " + os::describe(*run.status) +
                             (said.empty() ? "" : " after saying " + in_quotes(said))};
  }
  return result;
}

Json survey_devices(const Json& arguments) {
  return ask_burn_worker<Survey>("survey", arguments.at("order").get<Order>(),
                                 arguments.at("env").get<Environment>(), short_work_limit);
}

Json burn_host(const Json& arguments) {
  const auto order = arguments.at("order").get<Order>();
  const auto env = arguments.at("env").get<Environment>();
  std::vector<std::future<Burnt>> workers;
  for (const int index : order.devices) {
    Order own = order;
    own.devices = {index};
    workers.push_back(std::async(std::launch::async, [own, &env] {
      return ask_burn_worker<Burnt>("load", own, env, own.limit());
    }));
  }
  HostBurn burn;
  Order of_working = order;
  for (std::size_t i = 0; i < workers.size(); ++i) {
    Burnt& burnt = burn.devices.emplace_back(workers[i].get());
    burnt.index = order.devices[i];
    // Its faults would be laid on the copies of the others.
    if (burnt.failure || burnt.wrong_words > 0) std::erase(of_working.devices, burnt.index);
  }
  if (order.with_copies && !of_working.devices.empty()) {
    burn.copies = ask_burn_worker<Copies>("copies", of_working, env, short_work_limit);
  }
  return burn;
}

}  // namespace

agent::Tasks burn_tasks() {
  return {{"survey_devices", survey_devices}, {"burn", burn_host}, {"time_disk", time_disk}};
}

Command burn_worker_command() {
  return {.name = "burn-worker",
          .summary = "Put one device under load, for an acceptance",
          .example = "burn-worker -- survey {}",
          .pass_through = run_burn_worker,
          .takes_command = true,
          .internal = true};
}

}  // namespace shakedown::burn
