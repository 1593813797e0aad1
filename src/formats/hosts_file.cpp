#include "formats/hosts_file.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "formats/prefixed_document.h"
#include "text/text_source.h"

namespace shakedown::formats {
namespace {

constexpr int most_slots_on_a_host = 4096;
constexpr const char* hosts_line_form =
    "write one host a line, as `name [slots=N] [zone=a] [address=IP]`; start other lines with #";

// Values by the key's usual spelling.
using HostKeys = std::map<std::string, std::string>;

struct HostsLine {
  std::vector<std::string> names;
  HostKeys keys;
};

// A word, "=" or ",".
using HostsTokens = std::vector<std::string>;

HostsTokens tokens_of_hosts_line(std::string_view line) {
  std::string spaced;
  bool in_range = false;
  for (const char c : without_comment(line)) {
    if (c == '[' || c == ']') in_range = c == '[';
    if (!in_range && (c == '=' || c == ',')) {
      spaced += {' ', c, ' '};
    } else if (c != '"' && c != '\'') {
      // A space may follow a range's comma, but must not join two of its numbers.
      if (!(in_range && c == ' ' && spaced.ends_with(','))) spaced += c;
    }
  }
  const std::vector<std::string_view> words = split_words(spaced);
  return {words.begin(), words.end()};
}

std::string usual_host_key(const std::string& typed) {
  // Beside our own two, these are Open MPI's keys and their other spellings.
  static const std::map<std::string, std::string> keys = {
      {"zone", "zone"},           {"address", "address"},
      {"slots", "slots"},         {"count", "slots"},
      {"cpu", "slots"},           {"max_slots", "max_slots"},
      {"slots_max", "max_slots"}, {"max_count", "max_slots"},
      {"count_max", "max_slots"}, {"max_cpu", "max_slots"},
      {"cpu_max", "max_slots"},   {"boards", "boards"},
      {"sockets", "sockets"},     {"sockets_per_board", "sockets"},
      {"cores", "cores"},         {"cores_per_socket", "cores"}};
  const std::string key = replace_all(to_lower(typed), "-", "_");
  if (keys.contains(key)) return keys.at(key);
  if (key == "port" || key == "username" || key == "user_name") {
    throw bad_input({}, in_quotes(typed) + " says how to log in, which is the launcher's part",
                    "set User and Port for this host in your ssh configuration instead");
  }
  const auto meant = closest(key, {"slots", "zone", "address", "max_slots"});
  throw bad_input({}, "there is no key " + in_quotes(typed),
                  meant ? "did you mean `" + *meant + "`?" : "use slots, zone or address");
}

HostsLine parse_hosts_line(const HostsTokens& tokens, std::size_t hosts_before) {
  const auto is = [&](std::size_t i, std::string_view token) {
    return i < tokens.size() && tokens[i] == token;
  };
  HostsLine line;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (is(i, ",")) continue;
    if (is(i + 1, "=")) {
      const std::string key = usual_host_key(tokens[i]);
      if (i + 2 == tokens.size() || is(i + 2, ",") || is(i + 2, "=") || is(i + 3, "=")) {
        throw bad_input({}, key + " has no value", "give it one, or leave the key out");
      }
      if (!line.keys.emplace(key, tokens[i + 2]).second) {
        throw bad_input({}, key + " is given twice", "keep one of the two");
      }
      i += 2;
    } else if (line.keys.empty() && (i == 0 || is(i - 1, ","))) {
      std::ranges::move(expand_host_list(tokens[i]), std::back_inserter(line.names));
      check_host_count(hosts_before + line.names.size());
    } else {
      throw bad_input({}, in_quotes(tokens[i]) + " is not of the form key=value", hosts_line_form);
    }
  }
  if (line.names.empty()) throw bad_input({}, "the line names no host", hosts_line_form);
  return line;
}

bool is_ip_address(const std::string& text) {
  in6_addr bytes{};
  const std::string without_scope = text.substr(0, text.find('%'));
  return ::inet_pton(AF_INET, text.c_str(), &bytes) == 1 ||
         ::inet_pton(AF_INET6, without_scope.c_str(), &bytes) == 1;
}

void check_listed_host_name(const std::string& name) {
  if (can_name_a_host(name)) return;
  std::string next_step = hosts_line_form;
  if (name.starts_with('-')) next_step = "remove the leading -, which ssh would take for an option";
  if (contains(name, ":")) next_step = "write a count as `name slots=8`; set a port in ssh_config";
  if (contains(name, "@")) next_step = "leave the user out, and set User in your ssh configuration";
  throw bad_input({}, in_quotes(name) + " is not a host name or IP address", next_step);
}

std::optional<int> slot_count(const HostKeys& keys, const std::string& key) {
  if (!keys.contains(key)) return std::nullopt;
  const std::optional<std::int64_t> count = parse_integer(keys.at(key));
  if (count && *count >= 1 && *count <= most_slots_on_a_host) return static_cast<int>(*count);
  throw bad_input(
      {}, fmt::format("{} is {}", key, in_quotes(keys.at(key))),
      fmt::format("give the host's ranks as a whole number from 1 to {}", most_slots_on_a_host));
}

Host unnamed_host_from(const HostKeys& keys) {
  Host host;
  const std::optional<int> most = slot_count(keys, "max_slots");
  host.slots = slot_count(keys, "slots").value_or(most.value_or(1));
  if (most && host.slots > *most) {
    throw bad_input({}, "slots is above max_slots", "lower slots, or raise max_slots");
  }
  if (keys.contains("zone")) {
    host.zone = keys.at("zone");
    if (!is_plain_label(*host.zone)) {
      throw bad_input({}, in_quotes(*host.zone) + " is not a zone name",
                      "use only letters, digits, dots, - and _, as in zone=us-east-1a");
    }
  }
  if (keys.contains("address")) {
    std::string address = keys.at("address");
    if (address.starts_with('[') && address.ends_with(']')) {
      address = address.substr(1, address.size() - 2);
    }
    if (!can_name_a_host(address)) {
      throw bad_input({}, in_quotes(address) + " is not an IP address or host name",
                      "write it without a port or prefix length, as in address=10.0.1.7");
    }
    host.address = address;
  }
  return host;
}

bool is_own_machine(const std::string& address) {
  return address.starts_with("127.") || address == "::1" || address == "localhost";
}

// The hosts read so far, which a new line must not contradict.
struct ListedHosts {
  void add(const HostsLine& line, std::size_t line_number) {
    Host host = unnamed_host_from(line.keys);
    if (host.zone) {
      const std::string& first = zones.emplace(to_lower(*host.zone), *host.zone).first->second;
      if (first != host.zone) {
        throw bad_input({}, fmt::format("zones {} and {} differ only in case", first, *host.zone),
                        "spell each zone one way");
      }
    }
    if (host.address && line.names.size() > 1 && !is_own_machine(*host.address)) {
      throw bad_input({}, fmt::format("{} hosts share one address", line.names.size()),
                      "give each host that needs an address a line of its own");
    }
    for (const std::string& name : line.names) {
      check_listed_host_name(name);
      const auto [first, is_new] = lines.emplace(to_lower(name), line_number);
      if (!is_new) {
        throw bad_input(
            {}, fmt::format("duplicate host {}: it is already on line {}", name, first->second),
            "list each host once; for several ranks on it, write slots=N");
      }
      host.name = name;
      hosts.push_back(
          {host, line_number, line.keys.contains("slots") || line.keys.contains("max_slots")});
    }
  }

  std::vector<ListedHost> hosts;
  // Both by the name in lower case.
  std::map<std::string, std::size_t> lines;
  std::map<std::string, std::string> zones;
};

}  // namespace

void check_host_count(std::size_t hosts) {
  if (hosts <= most_hosts_in_a_list) return;
  throw bad_input({}, fmt::format("more than {} hosts are named in all", most_hosts_in_a_list),
                  "check the ranges");
}

std::string without_comment(std::string_view line) {
  return replace_all(line.substr(0, line.find('#')), "\u00A0", " ");
}

bool is_plain_label(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  });
}

bool can_name_a_host(const std::string& text) {
  if (text.empty() || std::isalnum(static_cast<unsigned char>(text[0])) == 0) {
    if (!text.starts_with("::")) return false;
  }
  if (is_ip_address(text)) return is_plain_label(replace_all(replace_all(text, ":", ""), "%", ""));
  return is_plain_label(text) && text.find_first_not_of("0123456789.") != std::string::npos;
}

std::vector<ListedHost> read_listed_hosts(TextSource& source) {
  // A file past the limit is refused before the slower checks of each name.
  std::vector<std::pair<HostsLine, Location>> lines;
  std::size_t count = 0;
  while (const std::optional<std::string_view> line = source.next_line()) {
    const HostsTokens tokens = tokens_of_hosts_line(*line);
    if (tokens.empty()) continue;
    lines.emplace_back(located(source.where(), [&] { return parse_hosts_line(tokens, count); }),
                       source.where());
    count += lines.back().first.names.size();
  }
  ListedHosts listed;
  for (const auto& line : lines) {
    located(line.second, [&] { listed.add(line.first, line.second.line); });
  }
  if (listed.hosts.empty()) {
    throw bad_input({source.where().file, 1}, "the file lists no hosts", hosts_line_form);
  }
  return std::move(listed.hosts);
}

Hosts read_hosts_file(const std::string& path) {
  TextSource source = open_document(path);
  Hosts hosts;
  for (ListedHost& listed : read_listed_hosts(source)) hosts.push_back(std::move(listed.host));
  return hosts;
}

}  // namespace shakedown::formats
