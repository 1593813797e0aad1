#include "collective/spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/text.h"

namespace shakedown::collective {
namespace {

const std::string sizes_hint = "write sizes as 8B..16MiB, 8B..16MiB:4 or 1KiB,1MiB";

std::string without_separators(std::string_view name) {
  std::string letters = to_lower(name);
  std::erase_if(letters, [](char c) { return c == '-' || c == '_' || c == ' '; });
  return letters;
}

std::uint64_t parse_message_size(std::string_view text) {
  if (trim(text).empty()) throw bad_input({}, "a size is missing", sizes_hint);
  const Bytes size = parse_size(trim(text));
  if (size.count == 0) throw bad_input({}, "a size of 0 moves nothing", sizes_hint);
  return size.count;
}

std::set<std::uint64_t> expand_size_range(std::string_view range) {
  const std::size_t dots = range.find("..");
  if (dots == std::string_view::npos) return {parse_message_size(range)};
  const std::size_t colon = std::min(range.find(':', dots), range.size());
  const std::uint64_t first = parse_message_size(range.substr(0, dots));
  const std::uint64_t last = parse_message_size(range.substr(dots + 2, colon - dots - 2));
  if (first > last) {
    throw bad_input({}, in_quotes(range) + " runs backwards", "put the smaller size first");
  }
  const std::int64_t typed_factor =
      colon == range.size() ? 2 : parse_integer(trim(range.substr(colon + 1))).value_or(0);
  if (typed_factor < 2) {
    throw bad_input({},
                    fmt::format("the factor in {} is not a whole number above 1", in_quotes(range)),
                    sizes_hint);
  }
  const auto factor = static_cast<std::uint64_t>(typed_factor);
  std::set<std::uint64_t> sizes{first};
  while (*sizes.rbegin() <= last / factor) sizes.insert(*sizes.rbegin() * factor);
  return sizes;
}

}  // namespace

std::optional<Operation> operation_among(const std::vector<Operation>& operations,
                                         std::string_view name) {
  const std::optional<Operation> operation = named<Operation>(name);
  return std::ranges::count(operations, operation) > 0 ? operation : std::nullopt;
}

std::vector<std::string> operation_names(const std::vector<Operation>& operations) {
  std::vector<std::string> names(operations.size());
  std::ranges::transform(operations, names.begin(), shakedown::name_of<Operation>);
  return names;
}

Operation parse_collective(std::string_view name) {
  for (const Operation known : swept_operations) {
    if (without_separators(name_of(known)) == without_separators(name)) return known;
  }
  const std::vector<std::string> names = operation_names(swept_operations);
  const std::optional<std::string> meant = closest(name, names);
  throw bad_input({}, in_quotes(name) + " is not a collective",
                  meant ? "did you mean " + *meant + "?" : "use one of: " + join(names, ", "));
}

std::vector<std::uint64_t> parse_sizes(std::string_view text) {
  std::set<std::uint64_t> sizes;
  for (const std::string_view item : split(text, ',')) sizes.merge(expand_size_range(item));
  if (sizes.empty()) throw bad_input({}, "a size is missing", sizes_hint);
  return {sizes.begin(), sizes.end()};
}

}  // namespace shakedown::collective
