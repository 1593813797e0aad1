#include "text/encoding.h"

#include <algorithm>
#include <array>
#include <utility>

namespace shakedown {
namespace {

constexpr std::size_t encoding_sample_bytes = 4096;

void append_code_point(std::string& text, char32_t point) {
  const auto put = [&](char32_t byte) { text.push_back(static_cast<char>(byte)); };
  if (point < 0x80) return put(point);
  int following = 1;
  if (point >= 0x800) following = point < 0x10000 ? 2 : 3;
  put((0xFF80U >> following) | (point >> (6 * following)));
  while (following-- > 0) put(0x80U | ((point >> (6 * following)) & 0x3FU));
}

}  // namespace

bool is_event_file(std::string_view head) {
  // The first record is short, and names the format's version.
  return head.size() > 12 && head.substr(2, 6) == std::string(6, '\0') &&
         head.substr(12, 48).find("brain.Event:") != std::string_view::npos;
}

Encoding encoding_of(std::string_view head) {
  if (is_event_file(head)) return Encoding::utf8;
  if (head.starts_with("\xff\xfe")) return Encoding::utf16_little;
  if (head.starts_with("\xfe\xff")) return Encoding::utf16_big;
  const std::size_t pairs = std::min(head.size(), encoding_sample_bytes) / 2;
  std::size_t little = 0;
  std::size_t big = 0;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    const bool first_is_zero = head[2 * pair] == 0;
    const bool second_is_zero = head[2 * pair + 1] == 0;
    if (first_is_zero != second_is_zero) ++(second_is_zero ? little : big);
  }
  if (little * 2 > pairs) return Encoding::utf16_little;
  return big * 2 > pairs ? Encoding::utf16_big : Encoding::utf8;
}

void move_as_utf8(std::string& utf16, Encoding encoding, std::string& utf8) {
  const std::size_t high = encoding == Encoding::utf16_big ? 0 : 1;
  const auto unit_at = [&](std::size_t at) {
    return static_cast<char32_t>(static_cast<unsigned char>(utf16[at + high]) << 8U |
                                 static_cast<unsigned char>(utf16[at + 1 - high]));
  };
  std::size_t at = 0;
  for (; at + 2 <= utf16.size(); at += 2) {
    char32_t point = unit_at(at);
    if ((point & 0xFC00U) == 0xD800U) {
      if (at + 4 > utf16.size()) break;
      if ((unit_at(at + 2) & 0xFC00U) == 0xDC00U) {
        at += 2;
        point = 0x10000U + ((point & 0x3FFU) << 10U) + (unit_at(at) & 0x3FFU);
      }
    }
    const bool half_a_pair = point >= 0xD800U && point <= 0xDFFFU;
    append_code_point(utf8, half_a_pair ? U'\uFFFD' : point);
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
  head = head.substr(0, encoding_sample_bytes);
  if (head.size() > 262 && head.substr(257, 5) == "ustar") return "a tar archive";
  // Logs do hold a stray control character now and then.
  const auto odd = std::ranges::count_if(
      head, [](unsigned char c) { return c < '\a' || (c > '\r' && c < ' ' && c != '\x1b'); });
  if (static_cast<std::size_t>(odd) * 20 > head.size()) return "binary data";
  return std::nullopt;
}

}  // namespace shakedown
