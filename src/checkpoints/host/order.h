#pragma once

#include <algorithm>
#include <functional>
#include <tuple>

#include "records/checkpoint.h"

namespace shakedown::checkpoints {

// The one rule for which checkpoint is further on in the training. Steps decide, after epochs where
// every step has one beside it. One without a step comes straight after the furthest that was
// written before it, so the rule is for the checkpoints that it was made from.
class CheckpointOrder {
 public:
  explicit CheckpointOrder(const CheckpointList& all);
  // Two of one step are equally old.
  bool is_older(const Checkpoint& left, const Checkpoint& right) const;
  // As is_older, with ties broken by time and name.
  bool operator()(const Checkpoint& left, const Checkpoint& right) const;

 private:
  // An epoch and a step.
  using Progress = std::pair<std::int64_t, std::int64_t>;

  std::optional<Progress> progress_of(const Checkpoint& checkpoint) const;
  std::pair<Progress, std::optional<double>> place_of(const Checkpoint& checkpoint) const;

  bool by_epoch_ = true;
  // When each step was saved.
  std::vector<std::pair<double, Progress>> saves_;
};

template <typename Item, typename Get = std::identity>
CheckpointList checkpoints_in(const std::vector<Item>& items, Get get = {}) {
  CheckpointList list;
  list.reserve(items.size());
  for (const Item& item : items) list.push_back(std::invoke(get, item));
  return list;
}

template <typename Item, typename Get = std::identity>
void sort_oldest_first(std::vector<Item>& items, Get get = {}) {
  const CheckpointOrder order{checkpoints_in(items, get)};
  std::ranges::stable_sort(items, std::cref(order), get);
}

// These take a list that is in order.
std::optional<Checkpoint> newest_finished(const CheckpointList& list);
// What a job may resume from: the finished ones of the highest step in a name, and the newest under
// each other name, such as last.ckpt. Oldest first.
CheckpointList resumable(const CheckpointList& list);
// The unfinished ones that a trainer would try to resume from.
CheckpointList cut_off_in_the_way(const CheckpointList& list);

// The same writing of the same checkpoint.
bool is_same(const Checkpoint& left, const Checkpoint& right);
bool lists(const CheckpointList& list, const Checkpoint& checkpoint);

}  // namespace shakedown::checkpoints
