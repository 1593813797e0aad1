#include "text/encoding.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace shakedown {
namespace {

void append_as_utf8(std::uint32_t code, std::string& utf8) {
  constexpr std::array<std::uint32_t, 4> lead = {0, 0xc0, 0xe0, 0xf0};
  std::size_t more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  utf8 += static_cast<char>(lead[more] | code >> (6 * more));
  while (more-- > 0) utf8 += static_cast<char>(0x80 | (code >> (6 * more) & 0x3f));
}

}  // namespace

bool is_event_file(std::string_view head) {
  // The first record is short, and names the format's version.
  return head.size() > 12 && head.substr(2, 6) == std::string(6, '\0') &&
         head.substr(12, 48).find("brain.Event:") != std::string_view::npos;
}

bool starts_with_utf16_mark(std::string_view head) {
  return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
}

void Utf16Decoder::move_as_utf8(std::string& utf16, std::string& utf8) {
  if (utf16.size() < 2) return;
  std::size_t at = is_big_endian_ ? 0 : 2;
  const bool is_big = is_big_endian_.value_or(utf16[0] == '\xfe');
  is_big_endian_ = is_big;
  const auto unit = [&](std::size_t i) -> std::uint32_t {
    return static_cast<unsigned char>(utf16[is_big ? i : i + 1]) * 256U +
           static_cast<unsigned char>(utf16[is_big ? i + 1 : i]);
  };
  for (; at + 2 <= utf16.size(); at += 2) {
    std::uint32_t code = unit(at);
    const bool opens_pair = (code & 0xfc00) == 0xd800;
    if (opens_pair && at + 4 > utf16.size()) break;
    if (opens_pair && (unit(at + 2) & 0xfc00) == 0xdc00) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
    }
    // Half a surrogate pair is no character.
    append_as_utf8((code & ~0x7ffU) == 0xd800 ? 0xfffd : code, utf8);
  }
  utf16.erase(0, at);
}

std::optional<std::string> binary_kind(std::string_view head) {
  if (is_event_file(head)) return std::nullopt;
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> signatures{{
      {"PK\x03\x04", "a zip archive or a workbook"},
      {"\x28\xb5\x2f\xfd", "packed with zstd"},
      {"\xfd\x37zXZ", "packed with xz"},
      {"BZh91AY", "packed with bzip2"},
      {"\x1f\x8b", "packed with gzip twice"},
      {"%PDF-", "a PDF document"},
  }};
  for (const auto& [signature, kind] : signatures) {
    if (head.starts_with(signature)) return std::string(kind);
  }
  head = head.substr(0, 4096);
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return "a tar archive";
  // Logs do hold a stray control character now and then.
  const auto odd = std::ranges::count_if(
      head, [](unsigned char c) { return c < '\a' || (c > '\r' && c < ' ' && c != '\x1b'); });
  if (static_cast<std::size_t>(odd) * 20 > head.size())
    return "binary data (or UTF-16 with no byte order mark)";
  return std::nullopt;
}

}  // namespace shakedown
