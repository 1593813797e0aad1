#pragma once

#include <optional>
#include <string>
#include <string_view>

// What launchers, loggers and terminals add to the lines of any program.
namespace shakedown::formats {

// The line without terminal escape codes. The result lies in `line` or in `scratch`.
std::string_view without_colour(std::string_view line, std::string& scratch);

struct LabelledLine {
  // What srun, torchrun, mpirun, pdsh or kubectl put in front: "3:", "[rank3]:". May be empty.
  std::string_view label;
  std::string_view text;
};

LabelledLine split_rank_label(std::string_view line);

// Takes off timestamps, and the labels of srun, torchrun, Open MPI, Intel MPI, kubectl, Compose,
// the journal and pdsh. The label that it gives is the first host's or rank's bare name. With
// `any_word`, that may be a name of letters alone.
LabelledLine split_line_prefixes(std::string_view line, bool any_word);

// Its parts. Each takes one prefix off the start of `rest`, and says whether there was one.
inline constexpr int most_line_prefixes = 8;
bool take_timestamp(std::string_view& rest);
// Sets `host` if it is empty.
bool take_host_label(std::string_view& rest, std::string_view& host, bool any_word);

// Seconds since 1970 of the first date with a time in `text`, as ISO 8601, Python's logging or
// glog write it. No zone means UTC, and glog has no year, so use only differences.
std::optional<double> find_timestamp(std::string_view text);

// The word after `name` and any `=`, `:`, quotes or spaces: "7" in `step=7,` or `"step": 7}`.
// A `name` that is part of a longer name does not count.
std::optional<std::string_view> value_after(std::string_view line, std::string_view name);

}  // namespace shakedown::formats
