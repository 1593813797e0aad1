#include "collective/nccl/nccl_worker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "collective/nccl/nccl_communicator.h"
#include "collective/worker.h"
#include "core/json.h"
#include "core/text.h"

namespace shakedown::collective {
namespace {

// When a rank dies, its peers fail too. They keep quiet for this long, so that it is named first.
constexpr Seconds culprit_head_start{3};

NcclRank own_nccl_rank() {
  const std::optional<std::string> text = os::environment_value(nccl_rank_variable);
  if (!text) {
    throw bad_input({}, "this is one rank of many, and was not told which",
                    "run `shakedown collectives --backend nccl`, which starts it");
  }
  return parse_json_text(*text);
}

// NCCL's id names a socket of the process that made it, so rank 0 has to.
gpu::UniqueId shared_nccl_id(const gpu::Libraries& libraries, const NcclRank& place) {
  gpu::UniqueId id{};
  if (place.rank == 0) {
    id = libraries.new_id();
    print_line(fmt::format("{}{:02x}", nccl_id_prefix, fmt::join(id.bytes, "")));
    return id;
  }
  if (place.id.size() != 2 * id.bytes.size()) {
    throw could_not_run("NCCL's id arrived damaged", "use the same shakedown on every host");
  }
  for (std::size_t i = 0; i < id.bytes.size(); ++i) {
    std::from_chars(&place.id[2 * i], &place.id[2 * i + 2], id.bytes.at(i), 16);
  }
  return id;
}

void serve_over_nccl(const std::vector<std::string>& words, const NcclRank& place) {
  const gpu::Libraries libraries;
  if (const int gpus = libraries.gpus(); gpus < place.local_ranks) {
    throw could_not_run(too_few_gpus(gpus, place.local_ranks),
                        "give the host no more slots than GPUs, and check CUDA_VISIBLE_DEVICES");
  }
  libraries.use_gpu(place.local_rank);
  gpu::give_up_on_sigterm();
  gpu::NcclCommunicator communicator{libraries, shared_nccl_id(libraries, place), place.rank,
                                     place.ranks, Seconds{place.wait_limit_s}};
  if (words[0] == "sweep") {
    serve_sweep(communicator, parse_json_text(words.at(1)), libraries.name());
  } else {
    serve_replay(communicator, parse_json_text(words.at(1)), words.at(2));
  }
}

void work_over_nccl(const std::vector<std::string>& words) {
  if (words.at(0) == "version") return print_line(gpu::version_in_nccl_library(words.at(1)));
  if (words.at(0) == "probe") {
    print_line(to_text({{"gpus", gpu::Libraries{}.gpus()}}));
    return;
  }
  const NcclRank place = own_nccl_rank();
  const std::jthread heartbeat = words[0] == "sweep" ? start_heartbeat(place.rank) : std::jthread{};
  try {
    serve_over_nccl(words, place);
  } catch (const gpu::PeerTrouble&) {
    const os::Deadline quiet{culprit_head_start};
    while (!quiet.passed() && !gpu::was_told_to_end()) std::this_thread::sleep_for(Seconds{0.01});
    if (!gpu::was_told_to_end()) throw;
  } catch (const Error&) {
    if (!gpu::was_told_to_end()) throw;
  }
}

}  // namespace

void run_nccl_worker(const std::vector<std::string>& words) {
  // NCCL logs through this stream, and half a line of its would spoil the next of ours.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const int code = run_as_worker([&] { work_over_nccl(words); });
  std::fflush(nullptr);
  // The libraries' own exit handlers would wait for a GPU that may hang.
  std::_Exit(gpu::was_told_to_end() ? 128 + SIGTERM : code);
}

}  // namespace shakedown::collective
