#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "compare/commands.h"
#include "compare/offers.h"
#include "core/text.h"
#include "options/large_count.h"
#include "options/value.h"
#include "pilot/tariff.h"
#include "verdict/policy.h"

namespace shakedown::compare {
namespace {

constexpr std::size_t most_offers = 30;

std::vector<Source> read_sources(const std::vector<std::string>& typed) {
  if (typed.size() < 2 || typed.size() > most_offers) {
    throw bad_input({"RUN_DIR"}, fmt::format("a comparison takes 2 to {} offers", most_offers),
                    "name the run directory of each offer's pilot or acceptance");
  }
  std::vector<Source> sources;
  for (const std::string& word : typed) {
    Source source = read_source(word);
    if (std::ranges::count(sources, source.name, &Source::name) > 0) {
      throw bad_input({word}, "two offers have the name " + in_quotes(source.name),
                      "list each run once, or name it as in east=" + word);
    }
    sources.push_back(std::move(source));
  }
  return sources;
}

// Of a flag that takes NAME=VALUE, or one VALUE for all offers that it does not name.
std::map<std::string, std::string> values_by_offer(const Arguments& arguments,
                                                   const std::string& flag,
                                                   const std::vector<Source>& sources) {
  std::vector<std::string> names;
  names.reserve(sources.size());
  for (const Source& source : sources) names.push_back(source.name);
  std::map<std::string, std::string> values;
  std::optional<std::string> for_all;
  for (const std::string& word : arguments.all(flag)) {
    const std::size_t equals = word.rfind('=');
    if (equals == std::string::npos) {
      if (for_all) throw bad_input({flag}, "two values name no offer", "write each as NAME=VALUE");
      for_all = word;
      continue;
    }
    const std::string name = word.substr(0, equals);
    if (std::ranges::count(names, name) == 0) {
      throw bad_input({flag}, "there is no offer " + in_quotes(name), suggest(name, names));
    }
    values[name] = word.substr(equals + 1);
  }
  for (const std::string& name : names) {
    if (for_all) values.try_emplace(name, *for_all);
  }
  return values;
}

double positive_figure(const std::string& flag, const std::string& text, const char* example) {
  const std::optional<double> value =
      flag == "--host-hour-usd" ? parse_finite(text.starts_with('$') ? text.substr(1) : text)
                                : parse_large_count(text);
  if (value && *value > 0 && *value < 1e20) return *value;
  throw bad_input({flag}, in_quotes(text) + " is not a positive number",
                  std::string("write it like ") + example);
}

std::optional<double> count_of_flag(const Arguments& arguments, const std::string& flag) {
  if (!arguments.has(flag)) return std::nullopt;
  return positive_figure(flag, arguments.text(flag), "2e12 or 4M");
}

std::optional<double> tokens_of_recipes(const std::vector<Source>& sources) {
  std::set<double> amounts;
  for (const Source& source : sources) {
    const auto tokens = source.evidence.plan.decision.value_or(Decision{}).tokens;
    if (tokens) amounts.insert(*tokens);
  }
  if (amounts.size() > 1) {
    throw bad_input({"decision.tokens"},
                    fmt::format("the recipes plan for unlike work, of {:g} and {:g} tokens",
                                *amounts.begin(), *amounts.rbegin()),
                    "give all offers the same work with --tokens");
  }
  return amounts.empty() ? std::nullopt : std::optional(*amounts.begin());
}

std::vector<std::string> caveats_of(const std::vector<Source>& sources,
                                    const std::vector<std::string>& allowed) {
  std::vector<std::string> differences;
  std::vector<std::string> caveats;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      for (const std::string& text : require_like_work(sources[j], sources[i], allowed)) {
        if (std::ranges::count(differences, text) == 0) differences.push_back(text);
      }
    }
  }
  if (!differences.empty()) {
    caveats.push_back("The work is taken to be the same, although " + list_briefly(differences, 3) +
                      ".");
  }
  std::vector<std::string> made_up;
  bool runs_a_command = false;
  for (const Source& source : sources) {
    runs_a_command = runs_a_command || source.frozen.contains("job.command");
    if (source.evidence.plan.stand_in) made_up.push_back(source.name);
  }
  if (runs_a_command) {
    caveats.emplace_back(
        "Not checked: files that the job imports or reads, and variables that it inherits. The "
        "ranking holds only if those were the same.");
  }
  if (!made_up.empty()) {
    caveats.push_back(
        "These ran in a lab or on loopback, not on real hosts: " + list_briefly(made_up) + ".");
  }
  return caveats;
}

Answer<Ranking> answer_compare(const Arguments& arguments) {
  const std::vector<Source> sources = read_sources(arguments.all("RUN_DIR"));
  const auto prices = values_by_offer(arguments, "--host-hour-usd", sources);
  const auto tariffs = values_by_offer(arguments, "--tariff", sources);
  std::vector<std::string> allowed;
  for (const std::string& typed : arguments.list("--allow")) {
    allowed.push_back(located({"--allow"}, [&] { return verdict::allowance_name(typed); }));
  }
  const std::vector<std::string> caveats = caveats_of(sources, allowed);
  CostTerms terms{count_of_flag(arguments, "--tokens"),
                  arguments.number("--faults-per-1000-host-days", 0.001, 1000)};
  if (!terms.tokens) terms.tokens = tokens_of_recipes(sources);

  std::vector<OfferFacts> offers;
  for (const Source& source : sources) {
    std::optional<Tariff> tariff;
    if (tariffs.contains(source.name)) tariff = pilot::read_tariff(tariffs.at(source.name));
    offers.push_back(facts_of(source, tariff, count_of_flag(arguments, "--tokens-per-step")));
    if (prices.contains(source.name)) {
      offers.back().host_hour_usd =
          positive_figure("--host-hour-usd", prices.at(source.name), "NAME=55.04");
    }
  }
  Ranking ranking = rank(offers, terms);
  ranking.caveats = caveats;

  Blocks blocks = ranking_blocks(ranking);
  if (const auto file = arguments.find("--report")) {
    const os::Path path = std::filesystem::absolute(*file).lexically_normal();
    os::write_file_atomically(path, to_html(ranking_document(ranking)));
    ranking.report = path.string();
  }
  blocks.emplace_back(Paragraph{ranking.report
                                    ? "Report: " + *ranking.report
                                    : "For a page with cost against time, add --report FILE."});
  const bool lacks_figures = std::ranges::any_of(
      ranking.offers, [](const CostedOffer& offer) { return offer.problem.has_value(); });
  return {ranking, blocks, {}, lacks_figures ? ExitCode::inconclusive : ExitCode::done};
}

}  // namespace

Command compare_command() {
  return {
      .name = "compare",
      .summary = "Set offers side by side, by what the whole work would cost on each",
      .example =
          "compare east west --host-hour-usd east=55 west=41 --tokens 2T --report offers.html",
      .options = {{.name = "RUN_DIR",
                   .help =
                       "Pilots or acceptances of one job, each as DIR, NAME=DIR or DIR:baseline",
                   .required = true,
                   .many = true},
                  {.name = "--host-hour-usd",
                   .value = "NAME=USD",
                   .help = "An offer's price (default: its recipe's decision.host_hour_usd)",
                   .many = true},
                  {.name = "--tariff",
                   .value = "NAME=TARIFF",
                   .help = "An offer's transfer prices: aws, google, azure or a file",
                   .many = true},
                  {.name = "--tokens",
                   .value = "N",
                   .help = "The whole work (default: the recipes' decision.tokens, or a billion)"},
                  {.name = "--tokens-per-step",
                   .value = "N",
                   .help = "For a job that logs none; a log overrules it"},
                  {.name = "--faults-per-1000-host-days",
                   .value = "X",
                   .help = "For the goodput, where a drill has timed a recovery",
                   .fallback = "3.8"},
                  {.name = "--allow",
                   .value = "NAME",
                   .help = "Let this differ: job, a setting such as precision, or env.NAME",
                   .many = true},
                  {.name = "--report", .value = "FILE", .help = "Also write one HTML page"}},
      .answer = answer_compare};
}

}  // namespace shakedown::compare
