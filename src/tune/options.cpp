#include "tune/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/json.h"
#include "core/secrets.h"
#include "core/text.h"
#include "job/command.h"
#include "options/setting.h"
#include "pilot/placeholders.h"
#include "records/nccl_log.h"

namespace shakedown::tune {
namespace {

constexpr std::size_t most_listed_values = 100;

void refuse_unfit_value(const OptionValue& item, const std::string& name, const std::string& value,
                        bool is_variable) {
  // A placeholder may stand anywhere, so any mention counts.
  if (is_variable ? can_corrupt_data(name, value) : contains(to_lower(value), "ll128")) {
    throw item.wrong("is " + in_quotes(value) + ", which can corrupt data without any sign",
                     "take it off the list; NCCL chooses this itself where it is safe");
  }
  SecretCleaner cleaner;
  cleaner.learn_variable(name, value);
  if (cleaner.clean(value) != value) {
    throw item.wrong("looks like a secret, and the values of trials are stored and shown",
                     "set it under [job.env], which is never stored");
  }
}

void add_listed_knobs(const std::optional<OptionValue>& table, bool are_variables,
                      std::vector<Knob>& knobs) {
  if (!table) return;
  for (const auto& [name, list] : table->members()) {
    pilot::check_variable_name(list, name);
    if (list.items().empty()) throw list.wrong("lists no value", R"(write it like ["a", "b"])");
    Knob knob{are_variables ? name : "{" + name + "}"};
    for (const OptionValue& item : list.items()) {
      const std::string value = pilot::read_listed_value(item);
      refuse_unfit_value(item, name, value, are_variables);
      tuning::Adjustment adjustment;
      (are_variables ? adjustment.env : adjustment.placeholders.emplace())[name] = value;
      if (std::ranges::count(knob.values, adjustment) == 0) knob.values.push_back(adjustment);
    }
    knob.on_baseline = knob.values;
    knobs.push_back(knob);
    std::size_t values = 0;
    for (const Knob& each : knobs) values += each.values.size();
    if (values > most_listed_values) {
      throw list.wrong("brings the values to try above " + std::to_string(most_listed_values),
                       "list fewer; each costs a start of the job");
    }
  }
}

job::Window read_trial_window(const OptionValue& value) { return pilot::read_window(value, 2); }

using tuning::Adjustment;
using verdict::CauseKind;

struct NcclKnob {
  const char* name;
  // The one transport that reads it; null for all.
  const char* transport;
  std::vector<Environment> values;
};

// Those that add bandwidth come first. NCCL caps threads times sockets at 64.
const std::vector<NcclKnob> nccl_table = {
    {"sockets and threads",
     transport::socket,
     {{{"NCCL_SOCKET_NTHREADS", "4"}, {"NCCL_NSOCKS_PERTHREAD", "4"}},
      {{"NCCL_SOCKET_NTHREADS", "8"}, {"NCCL_NSOCKS_PERTHREAD", "8"}}}},
    {"queue pairs",
     transport::infiniband,
     {{{"NCCL_IB_QPS_PER_CONNECTION", "4"}}, {{"NCCL_IB_QPS_PER_CONNECTION", "2"}}}},
    {"channels",
     nullptr,
     {{{"NCCL_MIN_CTAS", "16"}}, {{"NCCL_MIN_CTAS", "32"}}, {{"NCCL_MIN_CTAS", "8"}}}},
    {"buffers", nullptr, {{{"NCCL_BUFFSIZE", "16777216"}}, {{"NCCL_BUFFSIZE", "8388608"}}}},
    {"algorithm", nullptr, {{{"NCCL_ALGO", "Tree"}}, {{"NCCL_ALGO", "Ring"}}}}};

bool lies_beyond_the_network(CauseKind cause) {
  return cause == CauseKind::slow_host || cause == CauseKind::storage;
}

std::optional<Adjustment> better_order(const pilot::Recipe& recipe, const Placement& side) {
  std::vector<std::string> said_already;
  Placement best = side;
  pilot::HostSites(recipe.cluster.topology_files, said_already)
      .order(best, false, recipe, said_already);
  if (names_of(best.hosts) == names_of(side.hosts)) return std::nullopt;
  return Adjustment{.hosts = names_of(best.hosts)};
}

void drop_present_values(const Placement& candidate, Knob& knob) {
  for (std::size_t i = knob.values.size(); i-- > 0;) {
    if (knob.values[i].hosts || adjusted(candidate, knob.values[i]).env != candidate.env) continue;
    const auto place = static_cast<std::ptrdiff_t>(i);
    knob.values.erase(knob.values.begin() + place);
    if (!knob.on_baseline.empty()) knob.on_baseline.erase(knob.on_baseline.begin() + place);
  }
}

std::string basis_of(const Space& space, const TuneOptions& options, const Diagnosis& diagnosis) {
  std::vector<std::string> names;
  names.reserve(space.knobs.size());
  for (const Knob& knob : space.knobs) names.push_back(knob.name);
  if (!names.empty()) return "The settings to try were: " + join(names, ", ") + ".";
  if (!options.defaults) return "The candidate has each listed value already; list others.";
  if (lies_beyond_the_network(diagnosis.cause)) {
    return fmt::format("The likely cause is {}, which no network setting repairs.",
                       diagnosis.cause == CauseKind::storage ? "storage" : "a slow host");
  }
  return "The job showed no use of NCCL between hosts, and no better rank order is known; list "
         "your own variables under [tune.env].";
}

}  // namespace

bool can_corrupt_data(const std::string& variable, const std::string& value) {
  if (variable.ends_with("GDR_FLUSH_DISABLE")) return trim(value) != "0";
  if (variable != "NCCL_PROTO") return false;
  // A list that begins with ^ forces all the protocols that it does not name.
  const std::string lists = to_lower(value);
  return std::ranges::any_of(split(lists, ';'), [](std::string_view list) {
    return contains(list, "ll128") != contains(list, "^");
  });
}

TuneOptions read_tune_options(const std::string& file, std::string_view recipe) {
  const TomlDocument document = parse_toml(file, recipe);
  const std::optional<OptionValue> table = OptionValue(document).find("tune");
  TuneOptions options;
  if (!table) return options;
  add_listed_knobs(table->find("env"), true, options.listed);
  add_listed_knobs(table->find("placeholders"), false, options.listed);
  for (const Knob& knob : options.listed) {
    if (knob.name.starts_with('{') && !contains(to_text(document.values), knob.name)) {
      throw table->need("placeholders", "")
          .wrong("lists " + knob.name + ", which is used nowhere", "write it in job.command");
    }
  }
  options.defaults = options.listed.empty();
  read_table({{"budget", as_positive_time(options.budget), "The time for all short trials"},
              {"measure", as_read("WINDOW", options.measure, read_trial_window),
               "The steps, or the time, of one trial"},
              {"defaults", as_switch(options.defaults),
               "Try the built-in settings too; by default only where you list none"},
              read_apart("env", "Variables to try, each with its list of values"),
              read_apart("placeholders", "The same for placeholders of your own in the command")},
             *table);
  return options;
}

std::vector<Knob> nccl_knobs(const Diagnosis& diagnosis) {
  std::vector<Knob> knobs;
  if (lies_beyond_the_network(diagnosis.cause)) return knobs;
  for (const NcclKnob& entry : nccl_table) {
    const auto fits = [&](const std::optional<std::string>& used) {
      return used && (entry.transport == nullptr || *used == entry.transport);
    };
    if (!fits(diagnosis.transport)) continue;
    Knob& knob = knobs.emplace_back(Knob{entry.name});
    for (const Environment& env : entry.values) knob.values.push_back({env});
    if (fits(diagnosis.baseline_transport)) knob.on_baseline = knob.values;
  }
  // A tree crosses a slow hop fewer times than a ring does, and a long one needs larger buffers.
  if (diagnosis.cause == CauseKind::latency || diagnosis.cause == CauseKind::jitter) {
    std::ranges::reverse(knobs);
  }
  return knobs;
}

std::vector<KnobShape> Space::shapes() const {
  std::vector<KnobShape> all;
  all.reserve(knobs.size());
  for (const Knob& knob : knobs) all.push_back({knob.values.size(), !knob.on_baseline.empty()});
  return all;
}

Adjustment Space::adjustment(const Choice& choice, bool on_baseline) const {
  Adjustment whole;
  for (const auto& [knob, value] : choice) {
    const Adjustment& part = (on_baseline ? knobs[knob].on_baseline : knobs[knob].values).at(value);
    whole.env.insert(part.env.begin(), part.env.end());
    if (part.hosts) whole.hosts = part.hosts;
    if (!part.placeholders) continue;
    if (!whole.placeholders) whole.placeholders.emplace();
    whole.placeholders->insert(part.placeholders->begin(), part.placeholders->end());
  }
  return whole;
}

Space space_of(const pilot::Setup& setup, const TuneOptions& options, const Diagnosis& diagnosis) {
  Space space{options.listed};
  if (options.defaults) {
    if (const auto order = better_order(setup.recipe, setup.placements.candidate)) {
      Knob& knob = space.knobs.emplace_back(Knob{"the rank order", {*order}});
      const std::optional<Placement>& baseline = setup.placements.baseline;
      if (const auto own = baseline ? better_order(setup.recipe, *baseline) : std::nullopt)
        knob.on_baseline = {*own};
    }
    for (const Knob& knob : nccl_knobs(diagnosis)) {
      const auto is_listed = [&](const Knob& own) {
        return knob.values.front().env.contains(own.name);
      };
      if (std::ranges::none_of(options.listed, is_listed)) space.knobs.push_back(knob);
    }
  }
  for (Knob& knob : space.knobs) drop_present_values(setup.placements.candidate, knob);
  std::erase_if(space.knobs, [](const Knob& knob) { return knob.values.empty(); });
  space.basis = basis_of(space, options, diagnosis);
  return space;
}

Placement adjusted(Placement side, const Adjustment& adjustment) {
  for (const auto& [name, value] : adjustment.env) side.env[name] = value;
  for (const auto& [name, value] : adjustment.placeholders.value_or(Environment{})) {
    side.env[job::own_placeholder_prefix + name] = value;
  }
  if (const auto& order = adjustment.hosts) {
    std::ranges::sort(side.hosts, {},
                      [&](const Host& host) { return std::ranges::find(*order, host.name); });
  }
  return side;
}

std::vector<std::string> delivery_warnings(const job::JobSpec& job, const Space& space) {
  const auto* command = std::get_if<std::string>(&job.work);
  if (command == nullptr) return {};
  std::set<std::string> names;
  for (const Knob& knob : space.knobs) {
    for (const auto& [name, value] : knob.values.front().env) names.insert(name);
  }
  std::vector<std::string> warnings;
  std::vector<std::string> unsent;
  for (const std::string& name : names) {
    if (contains(" " + *command, " " + name + "=") && !contains(*command, "$" + name)) {
      warnings.push_back(fmt::format(
          "the command sets {} itself, so its trials change nothing; move it to [job.env]", name));
    } else if (contains(*command, "mpirun") && !contains(*command, name) &&
               !name.starts_with("OMPI_")) {
      unsent.push_back("-x " + name);
    }
  }
  if (!unsent.empty()) {
    warnings.push_back(
        "Open MPI's mpirun gives other hosts only the variables that it is told of; add " +
        join(unsent, " "));
  }
  return warnings;
}

}  // namespace shakedown::tune
