#include "formats/trace/trace_tally.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/error.h"
#include "core/text.h"
#include "formats/trace/traced_call.h"

namespace shakedown::formats {
namespace {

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
