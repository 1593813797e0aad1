#include <fmt/format.h>

#include <algorithm>

#include "core/json.h"
#include "core/text.h"
#include "diagnose/readers.h"

namespace shakedown::diagnose {
namespace {

constexpr std::size_t deepest_stack = 200;

bool has_frame_in(const Stack& stack, std::string_view file) {
  return std::ranges::any_of(stack, [&](const Frame& frame) { return contains(frame.file, file); });
}

bool has_function(const Stack& stack, const RE2& name) {
  return std::ranges::any_of(
      stack, [&](const Frame& frame) { return RE2::PartialMatch(frame.function, name); });
}

// py-spy shortens a path to what follows its package's folder.
bool is_local_wait(const Frame& frame) {
  static const RE2 file{R"((^|/)(threading|queue|selectors|subprocess|socket|ssl)\.py$|)"
                        R"((^|/)(multiprocessing|concurrent|asyncio|http)/)"};
  return RE2::PartialMatch(frame.file, file);
}

bool is_library(const Frame& frame) {
  static const RE2 file{R"(-packages/|/lib/python\d|^<|^torch/|^pathlib|shakedown_)"};
  return RE2::PartialMatch(frame.file, file) || is_local_wait(frame);
}

}  // namespace

Stack stack_of_frames(const Json& frames) {
  Stack stack;
  for (const Json& frame : frames) {
    if (stack.size() == deepest_stack) break;
    stack.push_back({frame.value("name", ""), frame.value("filename", ""), frame.value("line", 0)});
  }
  return stack;
}

bool is_py_spy_dump(const Json& dump) {
  return dump.is_array() && !dump.empty() && dump[0].is_object() && dump[0].contains("frames");
}

ProcessView process_in_py_spy_dump(const Json& dump) {
  const auto main = std::find_if(dump.begin(), dump.end(), [](const Json& thread) {
    return thread.value("thread_name", Json()) == "MainThread" ||
           thread.value("os_thread_id", Json(-1)) == thread.value("pid", Json());
  });
  const Json& thread = main != dump.end() ? *main : dump.front();
  return {.pid = thread.value("pid", 0), .stack = stack_of_frames(thread.at("frames"))};
}

void StackReader::read(std::string_view line) {
  static const RE2 process{R"(^Process (\d+): )"};
  static const RE2 thread{R"re(^Thread \w+(?: \([\w+]+\))?(?:: "(.*)")?\s*$)re"};
  static const RE2 frame{R"(^\s+(\S+) \((.+?)(?::(\d+))?\)\s*$)"};
  static const RE2 handler_frame{R"re(^\s+File "(.*)", line (\d+) in (\S+))re"};
  int pid = 0;
  std::string name;
  std::string file;
  std::string number;
  if (RE2::PartialMatch(line, process, &pid)) {
    processes.push_back({.pid = pid});
    is_in_main_thread_ = false;
  } else if (contains(line, "(most recent call first)")) {
    // The faulthandler prints the main thread last.
    if (processes.empty()) processes.emplace_back();
    processes.back().stack.clear();
    is_in_main_thread_ = true;
  } else if (RE2::PartialMatch(line, thread, &name)) {
    if (processes.empty()) processes.emplace_back();
    is_in_main_thread_ = name == "MainThread" || processes.back().stack.empty();
    if (is_in_main_thread_) processes.back().stack.clear();
  } else if (is_in_main_thread_ && (RE2::PartialMatch(line, handler_frame, &file, &number, &name) ||
                                    RE2::PartialMatch(line, frame, &name, &file, &number))) {
    Stack& stack = processes.back().stack;
    // With --native, py-spy puts the frames of C among those of Python.
    const bool is_python = file.ends_with(".py") || file.starts_with("<");
    if (is_python && stack.size() < deepest_stack) {
      stack.push_back({name, file, static_cast<int>(parse_integer(number).value_or(0))});
    }
  }
}

std::string site_of(const Stack& stack) {
  if (stack.empty()) return "";
  const auto own = std::ranges::find_if_not(stack, is_library);
  const Frame& frame = own != stack.end() ? *own : stack.front();
  return fmt::format("{}, {}:{}", frame.function, frame.file.substr(frame.file.rfind('/') + 1),
                     frame.line);
}

std::string collective_in(const Stack& stack) {
  static const RE2 waiting_file{
      R"(distributed_c10d\.py|c10d_logger\.py|rendezvous\.py|_functional_collectives|)"
      R"(p2p_communication|distributed/(fsdp|pipelining)/|nn/parallel/distributed\.py|)"
      R"(deepspeed/comm/|torch/cuda/(__init__|streams)\.py)"};
  static const RE2 waiting_function{
      R"(^_?(all_?reduce|all_?gather|reduce_scatter|all_to_all|broadcast|barrier))"};
  if (stack.empty() || waits_locally(stack)) return "";
  const Frame& top = stack.front();
  // DistributedDataParallel waits for its gradients at the end of the backward pass.
  if (contains(top.file, "torch/autograd/") && contains(top.function, "backward")) {
    return "the backward pass";
  }
  if (RE2::PartialMatch(top.function, waiting_function)) return operation_name(top.function);
  return RE2::PartialMatch(top.file, waiting_file) ? top.function : "";
}

bool is_in_send_or_receive(const Stack& stack) {
  static const RE2 function{R"((^|_)i?(send|recv)(_|$))"};
  return has_frame_in(stack, "pipelin") || has_frame_in(stack, "p2p") ||
         has_function(stack, function);
}

bool is_loading_data(const Stack& stack) {
  static const RE2 function{
      R"((^|_)(getitem|(load|get|next|read|fetch)_(batch|sample|shard|data)))"};
  return has_frame_in(stack, "torch/utils/data/") || has_function(stack, function);
}

bool waits_locally(const Stack& stack) { return !stack.empty() && is_local_wait(stack.front()); }

bool is_in_a_model(const Stack& stack) { return has_frame_in(stack, "torch/nn/modules/"); }

bool is_no_rank(const Stack& stack) {
  return has_frame_in(stack, "data/_utils/worker.py") || has_frame_in(stack, "elastic/agent/") ||
         has_frame_in(stack, "compile_worker");
}

}  // namespace shakedown::diagnose
