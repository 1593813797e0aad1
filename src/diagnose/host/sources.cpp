#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <future>
#include <thread>

#include "core/json.h"
#include "core/text.h"
#include "diagnose/host/look.h"
#include "diagnose/readers.h"
#include "os/files.h"
#include "os/process.h"
#include "os/socket.h"

namespace shakedown::diagnose {
namespace {

constexpr std::size_t longest_answer_bytes = std::size_t{256} << 20;

std::string read_until_closed(int fd, const os::Deadline& deadline) {
  std::string text;
  for (pollfd ready{fd, POLLIN, 0}; !deadline.passed() && text.size() < longest_answer_bytes;) {
    if (::poll(&ready, 1, deadline.left_ms()) > 0 && !os::read_some(fd, text)) break;
  }
  return text;
}

std::string words_of_witness(pid_t pid, const os::Deadline& deadline) {
  const os::Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const std::string name = fmt::format("shakedown-witness-{}", pid);
  sockaddr_un address{.sun_family = AF_UNIX};
  name.copy(address.sun_path + 1, name.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) return "";
  ucred peer{};
  socklen_t size = sizeof peer;
  // Containers that share a network may each have a process with this number.
  const bool is_the_rank =
      ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid;
  return is_the_rank ? read_until_closed(socket.get(), deadline) : "";
}

// Empty if there is no such program.
std::string output_of_tool(std::vector<std::string> words, const os::Deadline& deadline) {
  if (!os::find_program(words[0])) return "";
  return os::run({std::move(words)}, deadline.left()).output;
}

Stack stack_by_py_spy(pid_t pid, const os::Deadline& deadline) {
  const Json dump = try_json_text(output_of_tool(
      {"py-spy", "dump", "--nonblocking", "--json", "--pid", std::to_string(pid)}, deadline));
  return is_py_spy_dump(dump) ? process_in_py_spy_dump(dump).stack : Stack{};
}

// With its stack, by the step clock's hook or else py-spy. The hook also gives its steps and its
// flight recorder.
RankView questioned(RankView rank, const os::Deadline& deadline) {
  // One that is stopped, or holds Python's lock, cannot answer.
  const std::string words =
      rank.main.posture == Posture::stopped
          ? ""
          : words_of_witness(rank.main.pid, os::Deadline{deadline.left() / 2});
  for (const std::string_view line : split(words, '\n')) {
    const Json said = try_json_text(line);
    if (is_recorder_dump(said)) {
      add_recorder_dump(said, rank);
    } else if (said.contains("frames")) {
      rank.main.stack = stack_of_frames(said.at("frames"));
      rank.steps = said.value("steps", std::int64_t{0});
      if (said.contains("rank")) rank.rank = said.at("rank").get<int>();
      rank.world = said.value("world", rank.world);
    }
  }
  if (rank.main.stack.empty()) rank.main.stack = stack_by_py_spy(rank.main.pid, deadline);
  if (rank.helper) rank.helper->stack = stack_by_py_spy(rank.helper->pid, deadline);
  return rank;
}

std::optional<RasReport> ask_ras(const std::string& address, const os::Deadline& deadline) {
  const std::size_t colon = address.rfind(':');
  const std::optional<std::int64_t> port = parse_integer(address.substr(colon + 1));
  if (colon == std::string::npos || !port) return std::nullopt;
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const os::Connection ras =
      os::connect_to(host, static_cast<std::uint16_t>(*port), deadline.left());
  // Each setting is answered before the next is read. Before 2.28.7, JSON is refused.
  for (const std::string_view setting : {"TIMEOUT 2\n", "SET FORMAT json\n"}) {
    std::string answer;
    ras.send_all(setting);
    pollfd ready{ras.fd(), POLLIN, 0};
    if (::poll(&ready, 1, deadline.left_ms()) <= 0) return std::nullopt;
    os::read_some(ras.fd(), answer);
  }
  ras.send_all(std::string_view{"VERBOSE STATUS\n"});
  const std::string report = read_until_closed(ras.fd(), deadline);
  const Json json =
      try_json_text(std::string_view{report}.substr(std::min(report.find('{'), report.size())));
  if (is_ras_json(json)) return read_ras_json(json);
  RasTextReader reader;
  for (const std::string_view line : split(report, '\n')) reader.read(line);
  return reader.reports.empty() ? std::nullopt : std::optional(reader.reports.back());
}

// nvidia-smi's words if it has lost a GPU; otherwise empty.
std::string lost_gpu(const os::Deadline& deadline) {
  const std::string listed = output_of_tool({"nvidia-smi", "-L"}, deadline);
  for (const std::string_view line : split(listed, '\n')) {
    if (contains(line, "Unable to determine the device handle")) return std::string(trim(line));
  }
  return "";
}

// A tool that is stuck in the driver cannot even be killed, so nothing waits for its thread.
template <typename Work>
auto in_the_background(Work work) {
  std::packaged_task<decltype(work())()> task{std::move(work)};
  auto result = task.get_future();
  std::thread{std::move(task)}.detach();
  return result;
}

// A source that fails leaves the others to speak.
template <typename T>
void take_if_in_time(std::future<T>& result, const os::Deadline& deadline, T& into) {
  try {
    if (result.valid() &&
        result.wait_for(deadline.left() + Seconds{0.2}) == std::future_status::ready) {
      into = result.get();
    }
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

void question_all(HostReport& report, const std::optional<std::string>& ras_address) {
  const os::Deadline deadline{questioning_limit};
  std::vector<std::future<RankView>> answers(report.ranks.size());
  std::ranges::transform(report.ranks, answers.begin(), [&](const RankView& rank) {
    return in_the_background([=] { return questioned(rank, deadline); });
  });
  std::future<std::optional<RasReport>> ras;
  if (ras_address) ras = in_the_background([=] { return ask_ras(*ras_address, deadline); });
  std::future<std::string> gpu;
  if (std::ranges::any_of(report.ranks, &RankView::uses_gpu)) {
    gpu = in_the_background([=] { return lost_gpu(deadline); });
  }
  for (std::size_t i = 0; i < answers.size(); ++i)
    take_if_in_time(answers[i], deadline, report.ranks[i]);
  take_if_in_time(ras, deadline, report.ras);
  take_if_in_time(gpu, deadline, report.host.gpu_fault);
}

}  // namespace shakedown::diagnose
