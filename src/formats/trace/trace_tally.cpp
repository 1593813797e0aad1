#include "formats/trace/trace_tally.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/error.h"
#include "core/text.h"
#include "text/csv.h"
#include "text/json_cursor.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

// Covers "_allgather_base", "ncclDevKernel_AllGather_RING_LL" and "gloo:all_gather" alike.
std::string traced_collective_name(std::string_view written) {
  static const std::vector<std::pair<std::string, std::string>> names = {
      {"allreduce", "all_reduce"},
      {"reducescatter", "reduce_scatter"},
      {"allgather", "all_gather"},
      {"alltoall", "all_to_all"},
      {"sendrecv", "send_recv"},
      {"broadcast", "broadcast"},
      {"barrier", "barrier"},
      {"dispatch", "all_to_all"},
      {"combine", "all_to_all"},
      {"reduce", "reduce"},
      {"gather", "gather"},
      {"scatter", "scatter"},
      {"send", "send"},
      {"recv", "recv"}};
  const std::string bare = replace_all(written, "(anonymous namespace)", "");
  const std::string key = column_key(bare.substr(0, bare.find_first_of("(<")));
  for (const auto& [part, name] : names) {
    if (contains(key, part)) return name;
  }
  return "other";
}

// By PyTorch's names for a kernel's `dtype`, and by C++'s for an operator's `Input type`.
std::optional<std::uint64_t> traced_type_bytes(std::string_view type) {
  static const std::map<std::string, std::uint64_t> sizes = {
      {"bool", 1},         {"byte", 1},          {"char", 1},     {"unsignedchar", 1},
      {"signedchar", 1},   {"qint8", 1},         {"quint8", 1},   {"half", 2},
      {"bfloat16", 2},     {"short", 2},         {"shortint", 2}, {"uint16", 2},
      {"float", 4},        {"int", 4},           {"uint32", 4},   {"complexhalf", 4},
      {"double", 8},       {"long", 8},          {"longint", 8},  {"uint64", 8},
      {"complexfloat", 8}, {"complexdouble", 16}};
  std::string key = column_key(type);
  if (key.starts_with("c10")) key.erase(0, 3);
  if (key.starts_with("float8") || key.starts_with("float4")) return 1;
  const auto size = sizes.find(key);
  return size == sizes.end() ? std::nullopt : std::optional(size->second);
}

constexpr std::uint64_t most_traced_elements = std::uint64_t{1} << 48;

std::optional<std::uint64_t> traced_count(std::string_view text) {
  const std::int64_t count = parse_integer(trim(text)).value_or(-1);
  if (count < 0 || std::cmp_greater(count, most_traced_elements)) return std::nullopt;
  return count;
}

// The product of "[[10, 3]]". Unknown for several tensors, or none.
std::optional<std::uint64_t> elements_of_shape(std::string_view shapes) {
  if (std::ranges::count(shapes, '[') != 2) return std::nullopt;
  shapes.remove_prefix(shapes.rfind('[') + 1);
  shapes = trim(shapes.substr(0, shapes.find(']')));
  if (shapes.empty()) return std::nullopt;
  std::uint64_t product = 1;
  for (const std::string_view side : split(shapes, ',')) {
    const std::optional<std::uint64_t> length = traced_count(side);
    if (!length || (*length > 0 && product > most_traced_elements / *length)) return std::nullopt;
    product *= *length;
  }
  return product;
}

// A kernel that moves data between GPUs.
// Only the function's own name counts: a computing kernel's arguments may name anything.
bool is_collective_kernel(std::string_view name) {
  static const Regex kernel(
      R"(^(?:void |_Z\d+)?(?:(?:\w+|\(anonymous namespace\))::)*)"
      // NCCL, RCCL and their plug-ins.
      R"((?:[nr]ccl|mscclKernel|mscclpp::|nvshmem)"
      // DeepEP, but for the kernel that only works out where each token goes.
      R"(|(?:deep_ep|hybrid_ep)::(?:\w+::)*(?:cached_|notify_)*(?:dispatch|combine|notify|barrier))"
      // PyTorch's symmetric memory.
      R"(|(?:multimem|one_shot|two_shot)_\w*(?:reduce|gather|broadcast)|barrier_kernel\b|allToAllV)"
      // Transformer Engine's overlapped collectives.
      R"(|userbuffers_fp|kuserbuffers_))");
  return kernel.is_in(name);
}

struct TracedCall {
  // Without calls or time.
  TracedCollective kind;
  std::optional<std::uint64_t> input_bytes;
  // The elements were counted, but their type's size is not known.
  std::optional<std::string> unknown_type;
};

// From the name and the `args` object of an NCCL kernel or a gloo annotation.
TracedCall traced_call(std::string_view name, std::string_view args) {
  std::map<std::string_view, std::string_view> values;
  if (args.starts_with('{')) {
    JsonCursor(args).members([&](auto key, auto value) { values[key] = value; });
  }
  TracedCall call;
  TracedCollective& kind = call.kind;
  kind.collective = traced_collective_name(values["Collective name"]);
  if (kind.collective == "other") kind.collective = traced_collective_name(name);
  kind.group_size = parse_integer(values["Group size"]);
  const std::string_view purpose = values["Process Group Description"];
  const std::string_view group =
      purpose.empty() || purpose == "undefined" ? values["Process Group Name"] : purpose;
  if (!group.empty()) kind.group = group;

  const bool on_cpu = name.starts_with("gloo:");
  const std::optional<std::uint64_t> in =
      on_cpu ? elements_of_shape(values["Input Dims"]) : traced_count(values["In msg nelems"]);
  const std::string_view type = values[on_cpu ? "Input type" : "dtype"];
  if (!in || type.empty()) return call;
  const std::optional<std::uint64_t> width = traced_type_bytes(type);
  if (!width) {
    call.unknown_type = type;
    return call;
  }
  call.input_bytes = *in * *width;
  // An all-gather's size is that of its result.
  const std::optional<std::uint64_t> out = traced_count(values["Out msg nelems"]);
  if (kind.collective != "all_gather") {
    kind.size_bytes = (*in == 0 ? out.value_or(0) : *in) * *width;
  } else if (out > in) {
    kind.size_bytes = out.value_or(0) * *width;
  } else if (const auto ranks = traced_count(values["Group size"])) {
    kind.size_bytes = *call.input_bytes * *ranks;
  }
  return call;
}

// Beyond the year 2100, and small enough that a start and a duration add up without overflow.
constexpr std::int64_t latest_trace_us = 4'500'000'000'000'000;

std::int64_t trace_nanoseconds(std::string_view microseconds) {
  const bool has_exponent = microseconds.find_first_of("eE") != std::string_view::npos;
  const std::optional<double> rounded = parse_finite(microseconds);
  if (!rounded || std::abs(*rounded) > static_cast<double>(latest_trace_us)) {
    throw bad_input({}, "an event's ts or dur is " + in_quotes(microseconds),
                    "export the trace again; both must be microseconds");
  }
  const std::size_t point = microseconds.find('.');
  if (has_exponent || point == std::string_view::npos || *rounded < 1e9) {
    const double whole = std::floor(*rounded);
    return static_cast<std::int64_t>(whole) * 1000 + std::llround((*rounded - whole) * 1000);
  }
  return parse_integer(microseconds.substr(0, point)).value_or(0) * 1000 +
         std::llround(parse_finite(microseconds.substr(point)).value_or(0) * 1000);
}

TraceSpan span_of_event(const TraceEvent& event) {
  const std::int64_t start = trace_nanoseconds(event.start);
  // The profiler gives -1 to an event that had not ended when it stopped.
  const std::int64_t duration = event.duration.empty() ? 0 : trace_nanoseconds(event.duration);
  return {start, start + std::max<std::int64_t>(0, duration)};
}

bool is_trace_category(std::string_view category, std::string_view lower) {
  return category.size() == lower.size() && to_lower(category) == lower;
}

bool is_profiler_step(std::string_view name) {
  constexpr std::string_view prefix = "ProfilerStep#";
  return name.starts_with(prefix) && parse_integer(name.substr(prefix.size()));
}

std::vector<TraceSpan> joined_spans(std::vector<TraceSpan> one,
                                    const std::vector<TraceSpan>& other) {
  one.insert(one.end(), other.begin(), other.end());
  return one;
}

// Sorts the spans, and leaves only their union.
std::int64_t merge_trace_spans(std::vector<TraceSpan>& spans) {
  std::ranges::sort(spans);
  std::vector<TraceSpan> merged;
  for (const TraceSpan& span : spans) {
    if (merged.empty() || span.first > merged.back().second) merged.push_back(span);
    merged.back().second = std::max(merged.back().second, span.second);
  }
  spans = std::move(merged);
  std::uint64_t length = 0;
  for (const auto& [from, to] : spans) {
    length += static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
  }
  return static_cast<std::int64_t>(std::min<std::uint64_t>(length, INT64_MAX));
}

double as_microseconds(std::int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1000; }

}  // namespace

void TraceTally::Calls::add(const TracedCollective& call, TraceSpan span) {
  spans.push_back(span);
  TracedCollective& kind =
      kinds.try_emplace({call.collective, call.size_bytes, call.group, call.group_size}, call)
          .first->second;
  ++kind.calls;
  kind.time_us += as_microseconds(span.second - span.first);
}

void TraceTally::add(const TraceEvent& event) {
  ++events_;
  if (is_trace_category(event.category, "kernel")) {
    if (!is_collective_kernel(event.name)) {
      compute_.push_back(span_of_event(event));
      return;
    }
    const TracedCall call = traced_call(event.name, event.args);
    nccl_.add(call.kind, span_of_event(event));
    if (call.input_bytes) input_bytes_ = input_bytes_.value_or(0) + *call.input_bytes;
    if (call.unknown_type) unknown_type_ = call.unknown_type;
  } else if (is_trace_category(event.category, "gpu_memcpy") ||
             is_trace_category(event.category, "gpu_memset")) {
    copies_.push_back(span_of_event(event));
  } else if (is_profiler_step(event.name)) {
    step_names_.emplace(event.name);
    steps_.push_back(span_of_event(event));
  } else if (event.name.starts_with("gloo:") &&
             !is_trace_category(event.category, "gpu_user_annotation")) {
    gloo_.add(traced_call(event.name, event.args).kind, span_of_event(event));
  }
}

void TraceTally::finish(TraceSummary& summary) {
  const auto warn = [&](const std::string& text) {
    summary.warnings.push_back(summary.source + ": " + text);
  };
  summary.steps = step_names_.size();
  summary.collective_kernels = nccl_.spans.size();
  if (!unknown_type_) summary.collective_input_bytes = input_bytes_;
  if (unknown_type_) warn("the size of the type " + in_quotes(*unknown_type_) + " is not known");

  const bool on_gpu = !(compute_.empty() && copies_.empty() && nccl_.spans.empty());
  Calls& calls = on_gpu ? nccl_ : gloo_;
  if (on_gpu || !calls.spans.empty()) {
    summary.collective_time_us = as_microseconds(merge_trace_spans(calls.spans));
  }
  const std::int64_t compute = merge_trace_spans(compute_);
  std::vector<TraceSpan> active = joined_spans(compute_, calls.spans);
  if (on_gpu) {
    summary.exposed_collective_time_us = as_microseconds(merge_trace_spans(active) - compute);
    active = joined_spans(std::move(active), copies_);
    summary.gpu_busy_time_us = as_microseconds(merge_trace_spans(active));
    if (!gloo_.spans.empty()) warn("gloo's collectives on the CPU are not counted");
  } else if (calls.spans.empty()) {
    warn("it has no GPU activity and no gloo collective; profile with ProfilerActivity.CUDA");
  }

  active = joined_spans(std::move(active), steps_);
  summary.traced_time_us = as_microseconds(merge_trace_spans(active));
  if (steps_.empty() && !active.empty()) {
    summary.traced_time_us =
        as_microseconds(active.back().second) - as_microseconds(active.front().first);
  }
  for (const auto& [key, kind] : calls.kinds) summary.collectives.push_back(kind);
  std::ranges::stable_sort(summary.collectives, std::greater(), &TracedCollective::time_us);
}

}  // namespace shakedown::formats
