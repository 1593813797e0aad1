#include "text/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "core/error.h"

namespace shakedown {

bool is_event_file(std::string_view head) {
  // The first record is short, and names the format's version.
  return head.size() > 12 && head.substr(2, 6) == std::string(6, '\0') &&
         head.substr(12, 48).find("brain.Event:") != std::string_view::npos;
}

bool starts_with_utf16_mark(std::string_view head) {
  return head.starts_with("\xff\xfe") || head.starts_with("\xfe\xff");
}

Utf16Decoder::Utf16Decoder() : converter_(nullptr, iconv_close) {
  iconv_t opened = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw could_not_run("this system's C library cannot decode UTF-16", "save the file as UTF-8");
  }
  converter_.reset(opened);
}

void Utf16Decoder::move_as_utf8(std::string& utf16, std::string& utf8) {
  // Two bytes become three at most.
  std::size_t room = utf16.size() / 2 * 3;
  utf8.resize(utf8.size() + room);
  char* to = utf8.data() + utf8.size() - room;
  char* from = utf16.data();
  std::size_t left = utf16.size();
  while (iconv(converter_.get(), &from, &left, &to, &room) == static_cast<std::size_t>(-1) &&
         errno == EILSEQ) {
    // Half a surrogate pair is no character.
    from += 2;
    left -= 2;
    to = std::copy_n("\uFFFD", 3, to);
    room -= 3;
  }
  utf8.resize(utf8.size() - room);
  utf16.erase(0, utf16.size() - left);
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
