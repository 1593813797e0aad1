#include "formats/nccl/nccl_process.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/secrets.h"
#include "core/text.h"
#include "text/regex.h"

namespace shakedown::formats {
namespace {

void keep_nccl_text(std::vector<std::string>& kept, std::string_view text, std::size_t most = 8) {
  if (kept.size() < most && !text.empty() && std::ranges::find(kept, text) == kept.end()) {
    kept.emplace_back(text);
  }
}

// Cleaned before it is cut, since half a secret would go unnoticed.
std::string quotable_part(std::string_view text, std::size_t longest) {
  return std::string(trim(own_secrets::clean(text).substr(0, longest)));
}

// `glued` is the end of one message and then a host's name.
std::string host_ending(std::string_view glued, const std::set<std::string, std::less<>>& hosts) {
  for (std::size_t cut = 0; cut < glued.size(); ++cut) {
    if (hosts.contains(glued.substr(cut))) return std::string(glued.substr(cut));
  }
  for (const std::string_view word : {"Libfabric", "Socket", "COMPLETE", "START", "GDRDMA", "IB"}) {
    if (glued.size() > word.size() && glued.starts_with(word)) {
      return std::string(glued.substr(word.size()));
    }
  }
  return std::string(glued);
}

void unglue_hosts(std::vector<NcclProcessNotes>& processes) {
  std::set<std::string, std::less<>> hosts;
  std::map<std::pair<std::int64_t, std::string>, NcclProcessNotes*> by_name;
  for (NcclProcessNotes& notes : processes) {
    if (!notes.host_stood_alone) continue;
    hosts.insert(notes.host);
    by_name[{notes.pid, notes.host}] = &notes;
  }
  for (NcclProcessNotes& notes : processes) {
    if (notes.host_stood_alone) continue;
    notes.host = host_ending(notes.host, hosts);
    const auto [whole, is_new] = by_name.try_emplace({notes.pid, notes.host}, &notes);
    if (is_new) continue;
    whole->second->merge(notes);
    whole->second->lines += std::exchange(notes.lines, 0);
  }
  std::erase_if(processes, [](const NcclProcessNotes& notes) { return notes.lines == 0; });
}

using ProcessesByName = std::map<std::pair<std::int64_t, std::string_view>, NcclProcessNotes*>;

// A launcher may tear a line inside its host's name, and leave only the end of that.
void join_torn_hosts(std::vector<NcclProcessNotes>& processes, const ProcessesByName& by_name) {
  std::map<NcclProcessNotes*, std::vector<NcclProcessNotes*>> owners;
  for (NcclProcessNotes& whole : processes) {
    for (std::size_t cut = 1; cut < whole.host.size(); ++cut) {
      const auto torn = by_name.find({whole.pid, std::string_view(whole.host).substr(cut)});
      if (torn == by_name.end() || whole.lines < 3 * torn->second->lines) continue;
      if (std::ranges::includes(whole.ranks, torn->second->ranks))
        owners[torn->second].push_back(&whole);
    }
  }
  for (const auto& [torn, wholes] : owners) {
    if (wholes.size() == 1) wholes.front()->merge(*torn);
    // Where several hosts fit, a line that names no network can be spared.
    if (wholes.size() == 1 || torn->networks.empty()) torn->lines = 0;
  }
}

}  // namespace

void NcclProcessNotes::read(const NcclLine& line) {
  const std::string_view text = line.text;
  if (line.is_warning && !completion_error && is_completion_error(line)) {
    completion_error = quotable_part(text, 400);
  }
  if (!uses_shared_memory && (has_word_at(text, 0, "Channel ") || has_word_at(text, 0, "Ring "))) {
    uses_shared_memory = find_by_rare(text, "via SHM", 4) != std::string_view::npos ||
                         text.ends_with("shared memory");
  }
  // Nearly all lines end here.
  if (text.empty() || (text[0] != 'U' && text[0] != 'N' && text[0] != 'F')) return;
  if (text.starts_with("Using network ")) {
    keep_nccl_text(networks, nccl_network_name(text.substr(14)));
  } else if (text.starts_with("Using internal Network ")) {
    keep_nccl_text(networks, nccl_network_name(text.substr(23)));
  } else if (text.starts_with("NET/OFI Selected ")) {
    const std::size_t at = text.find("rovider is ");
    if (at == std::string_view::npos) return;
    const std::string_view name = text.substr(at + 11, 40);
    keep_nccl_text(providers, name.substr(0, name.find_first_of(" ,\\\"")));
    static const Regex found(R"(\(found (\d{1,4}) nics\))");
    if (int count = 0; RE2::PartialMatch(text, found, &count))
      nics = std::max(nics.value_or(0), count);
  } else if (text.starts_with("NET/OFI Running on ")) {
    platform = nccl_network_name(text.substr(19, text.find(" platform") - 19));
  } else if (text.starts_with("NET/IB : Using ")) {
    adapters = std::max(adapters, adapters_listed_in(text));
    static const Regex out_of_band(R"(OOB [^:\s]+:([[:xdigit:].:]+)<)");
    if (address.empty()) RE2::PartialMatch(text, out_of_band, &address);
  } else if (is_fallback_clue(line)) {
    if (clues.size() < 3) keep_nccl_text(clues, quotable_part(text, 160));
  }
}

void NcclProcessNotes::read_channel(std::string_view after_via_net) {
  ++net_channels;
  if (find_by_rare(after_via_net, "GDRDMA", 4) != std::string_view::npos) ++gpudirect_channels;
  if (!networks.empty() && after_via_net.starts_with(networks.back())) return;
  keep_nccl_text(networks, nccl_network_name(after_via_net));
}

void NcclProcessNotes::read_group(const NcclGroup& group, std::string_view text) {
  if (!group.rank) return;
  local_ranks = std::max(local_ranks, group.local_ranks.value_or(0));
  if (const std::size_t at = find_by_rare(text, "- Init ", 2); at != std::string_view::npos) {
    unfinished_starts += text.substr(at + 7).starts_with("COMPLETE") ? -1 : 1;
  }
  if (group.ranks > group_size) {
    group_size = group.ranks;
    rank = group.rank;
    ranks.clear();
  }
  if (group.ranks == group_size && *group.rank < group_size) ranks.insert(*group.rank);
}

void NcclProcessNotes::merge(const NcclProcessNotes& other) {
  net_channels += other.net_channels;
  gpudirect_channels += other.gpudirect_channels;
  unfinished_starts += other.unfinished_starts;
  nics = std::max(nics, other.nics);
  adapters = std::max(adapters, other.adapters);
  if (platform.empty()) platform = other.platform;
  if (address.empty()) address = other.address;
  local_ranks = std::max(local_ranks, other.local_ranks);
  uses_shared_memory = uses_shared_memory || other.uses_shared_memory;
  if (!completion_error) completion_error = other.completion_error;
  for (const int each : other.ranks) read_group({other.group_size, each}, {});
  for (const std::string& name : other.networks) keep_nccl_text(networks, name);
  for (const std::string& name : other.providers) keep_nccl_text(providers, name);
  for (const std::string& clue : other.clues) keep_nccl_text(clues, clue, 3);
}

NcclProcess NcclProcessNotes::as_process(std::optional<int> world_size) const {
  NcclProcess process = *this;
  if (group_size != world_size) process.rank.reset();
  if (!providers.empty()) process.provider = providers.front();
  for (const std::string& name : providers) {
    if (transport_named("OFI", name) == transport::ofi_tcp) process.provider = name;
  }
  for (const std::string& name : networks) {
    std::string named = transport_named(name, process.provider);
    if (!process.network.empty() && !transport::overrules(named, process.transport)) continue;
    process.network = name;
    process.transport = std::move(named);
  }
  const bool is_libfabric = transport_named(process.network, "efa") == transport::efa;
  process.devices = is_libfabric ? nics : adapters;
  if (!clues.empty()) process.fallback_clue = join(clues, "; ");
  return process;
}

std::vector<NcclProcessNotes> in_order_without_strays(std::vector<NcclProcessNotes> processes) {
  unglue_hosts(processes);
  ProcessesByName by_name;
  for (NcclProcessNotes& notes : processes) by_name[{notes.pid, notes.host}] = &notes;
  for (NcclProcessNotes& stray : processes) {
    for (std::size_t cut = 1; cut < stray.host.size() && stray.lines > 0; ++cut) {
      const auto whole = by_name.find({stray.pid, std::string_view(stray.host).substr(cut)});
      if (whole == by_name.end() || whole->second->lines < 3 * stray.lines) continue;
      whole->second->merge(stray);
      stray.lines = 0;
    }
  }
  join_torn_hosts(processes, by_name);
  std::erase_if(processes, [](const NcclProcessNotes& notes) { return notes.lines == 0; });
  std::ranges::sort(processes, [](const auto& left, const auto& right) {
    return left.host == right.host ? left.pid < right.pid : natural_less(left.host, right.host);
  });
  return processes;
}

void restore_fabric_names(std::vector<NcclProcess>& processes) {
  constexpr std::size_t most_names = 64;
  std::map<std::string, std::size_t> counts;
  for (const NcclProcess& process : processes) {
    if (!transport::is_other(process.transport)) continue;
    if (counts.size() < most_names || counts.contains(process.transport))
      ++counts[process.transport];
  }
  for (NcclProcess& process : processes) {
    if (!transport::is_other(process.transport)) continue;
    const std::string own = process.transport;
    std::size_t most = 0;
    for (const auto& [name, count] : counts) {
      if (count <= most || (!name.starts_with(own) && !own.starts_with(name))) continue;
      process.transport = name;
      most = count;
    }
  }
}

}  // namespace shakedown::formats
