#include "formats/trace/traced_call.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "core/text.h"
#include "text/csv.h"
#include "text/json_cursor.h"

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

}  // namespace

// Only the function's own name counts: a computing kernel's arguments may name anything.
bool is_collective_kernel(std::string_view name) {
  static const RE2 kernel(
      R"(^(?:void |_Z\d+)?(?:(?:\w+|\(anonymous namespace\))::)*)"
      // NCCL, RCCL and their plug-ins.
      R"((?:[nr]ccl|mscclKernel|mscclpp::|nvshmem)"
      // DeepEP, but for the kernel that only works out where each token goes.
      R"(|(?:deep_ep|hybrid_ep)::(?:\w+::)*(?:cached_|notify_)*(?:dispatch|combine|notify|barrier))"
      // PyTorch's symmetric memory.
      R"(|(?:multimem|one_shot|two_shot)_\w*(?:reduce|gather|broadcast)|barrier_kernel\b|allToAllV)"
      // Transformer Engine's overlapped collectives.
      R"(|userbuffers_fp|kuserbuffers_))",
      RE2::Latin1);
  return RE2::PartialMatch({name.data(), name.size()}, kernel);
}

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

}  // namespace shakedown::formats
