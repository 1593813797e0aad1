#pragma once

#include "diagnose/finding.h"

// The ways to the culprit. Each says nothing where its source does not.
namespace shakedown::diagnose {

using Ranks = std::vector<const RankView*>;

struct Clue {
  std::vector<Culprit> culprits;
  // Why it names nobody, where that is itself the answer.
  std::string remark;
  // Who waits where, if it knows better than the ranks' own places do.
  std::string waiting;

  explicit operator bool() const { return !culprits.empty() || !remark.empty(); }
};

// The scene, with what every clue needs to know.
class Lineup {
 public:
  explicit Lineup(const Scene& its_scene);

  // For another rank, and so a victim.
  bool waits(const RankView& rank) const;
  // So many are held up that the cause is something that they share.
  bool share_a_cause(const Ranks& ranks) const;
  // Names them, unless they share a cause.
  Clue absent(const Ranks& ranks, const std::string& missed = "") const;
  // The host with this address, or else the address.
  std::string host_at(const std::string& address) const;

  const Scene& scene;
  Ranks all;
  // Of the job, but not in the scene.
  std::vector<int> unseen;

 private:
  bool has_blocking_waits_ = false;
  bool has_several_hosts_ = false;
};

Clue clue_in_groups(const Lineup& lineup);
Clue clue_in_ras_errors(const Lineup& lineup);
Clue clue_in_ras_counts(const Lineup& lineup);
Clue clue_in_links(const Lineup& lineup);
Clue clue_in_silence(const Lineup& lineup);

Culprit accuse(const RankView& rank, Fault kind, const std::string& predicate);
// "rank 17 on gpu03".
std::string name_of_rank(const RankView& rank);
// "asleep in load_batch, data.py:88". Empty if nothing is known.
std::string whereabouts_of(const ProcessView& process);
bool has_open_call(const RankView& rank, const GroupPlace* except = nullptr);
bool all_want_storage(const Ranks& ranks);
// "all-reduce 1,204".
std::string name_of_call(const std::string& operation, std::int64_t number);
const Call* call_numbered(const GroupPlace& place, std::int64_t number);
// "1 rank waits", "63 ranks wait".
std::string ranks_wait(std::size_t count);
// "0-16, 18-63".
std::string ranges_of(std::vector<int> numbers);

}  // namespace shakedown::diagnose
