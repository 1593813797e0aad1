#pragma once

#include <map>
#include <set>
#include <vector>

#include "tune/search.h"

namespace shakedown::tune {

// The trials of one kind on one side. Rates are kept as logarithms, so a difference is a share.
class Scores {
 public:
  void add(const Choice& choice, const std::optional<double>& rate);

  std::size_t count(const Choice& choice) const;
  // Very low for a choice without a sound trial, so that any sound one beats it.
  double mean(const Choice& choice) const;
  double gain(const Choice& choice) const { return mean(choice) - mean({}); }
  // It, or a part of it, has failed.
  bool is_out(const Choice& choice) const;
  // The standard error of the difference between two choices that have trials.
  double error_between(const Choice& one, const Choice& other) const;

  // The best first.
  std::vector<Choice> ranked(std::vector<Choice> choices) const;
  // The best few, of those that gain at least half as much as the very best.
  std::vector<Choice> contenders(std::size_t most) const;

 private:
  std::map<Choice, std::vector<double>> logs_;
  std::set<Choice> failed_;
};

}  // namespace shakedown::tune
