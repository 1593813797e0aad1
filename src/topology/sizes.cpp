#include "topology/sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "core/error.h"
#include "core/text.h"

namespace shakedown::topology {
namespace {

// In the order of Dimension.
constexpr std::array<std::string_view, 5> dimension_words = {"tp", "cp", "ep", "dp", "pp"};

// A double, since sizes that were typed may overflow.
double ranks_needed(const Plan& plan) {
  return static_cast<double>(plan.tp) * static_cast<double>(plan.cp) *
         static_cast<double>(plan.dp) * static_cast<double>(plan.pp);
}

bool multiplies_out(const Plan& plan) {
  return ranks_needed(plan) == static_cast<double>(plan.hosts * plan.gpus_per_host);
}

std::int64_t hosts_in_whole_bundles(const std::vector<HostIds>& domains, std::size_t bundle) {
  std::size_t hosts = 0;
  for (const HostIds& domain : domains) hosts += domain.size() / bundle * bundle;
  return static_cast<std::int64_t>(hosts);
}

bool fits_domains(const Plan& plan, const std::vector<HostIds>& domains) {
  return hosts_in_whole_bundles(domains, hosts_per_bundle(plan)) >= plan.hosts;
}

Plan with_open_sizes_filled(const PlaceRequest& request, std::int64_t hosts) {
  Plan plan{.hosts = hosts,
            .gpus_per_host = request.gpus_per_host,
            .tp = request.tp.value_or(request.gpus_per_host),
            .cp = request.cp.value_or(1),
            .pp = request.pp.value_or(1),
            .dp = request.dp.value_or(1),
            .ep = request.ep.value_or(1),
            .dimensions = request.dimensions,
            .dp_bytes = request.dp_bytes,
            .pp_bytes = request.pp_bytes};
  const auto taking_the_rest = [&](std::int64_t Plan::*size) {
    Plan filled = plan;
    filled.*size = 1;
    const double rest = static_cast<double>(hosts * plan.gpus_per_host) / ranks_needed(filled);
    filled.*size = std::max<std::int64_t>(1, static_cast<std::int64_t>(rest));
    return filled;
  };
  if (!request.dp) return taking_the_rest(&Plan::dp);
  if (!request.pp && multiplies_out(taking_the_rest(&Plan::pp))) return taking_the_rest(&Plan::pp);
  if (!request.tp) {
    Plan filled = taking_the_rest(&Plan::tp);
    if (multiplies_out(filled) && plan.gpus_per_host % filled.tp == 0) return filled;
  }
  return plan;
}

// Keeps the tensor size if it can, then the other sizes of the model, and bends the data size.
Plan nearest_plan(const Plan& wanted, const std::vector<HostIds>& domains) {
  const std::int64_t gpus = wanted.gpus_per_host;
  const std::int64_t usable = hosts_in_whole_bundles(domains, 1);
  const std::int64_t world = std::min(wanted.hosts, usable) * gpus;
  std::size_t widest = 1;
  for (const HostIds& domain : domains) widest = std::max(widest, domain.size());

  Plan plan = wanted;
  plan.dp = 1;
  plan.tp = std::min({plan.tp, world, static_cast<std::int64_t>(widest) * gpus});
  plan.cp = std::min(plan.cp, world / plan.tp);
  plan.pp = std::min(plan.pp, world / plan.tp / plan.cp);
  for (; plan.tp > 0; --plan.tp) {
    if (plan.tp != wanted.tp && gpus % plan.tp != 0 && plan.tp % gpus != 0) continue;
    const std::int64_t replica = plan.tp * plan.cp * plan.pp;
    const auto least_bundle = static_cast<std::size_t>(plan.tp / std::gcd(plan.tp, gpus));
    const std::int64_t room = hosts_in_whole_bundles(domains, least_bundle) * gpus;
    for (plan.dp = std::min(world, room) / replica; plan.dp > 0; --plan.dp) {
      plan.hosts = replica * plan.dp / gpus;
      plan.ep = std::gcd(wanted.ep, plan.dp * plan.cp);
      if (multiplies_out(plan) && fits_domains(plan, domains)) return plan;
    }
  }
  return {.hosts = world / gpus, .gpus_per_host = gpus, .dp = world};
}

std::string nearest_plan_advice(const Plan& wanted, const std::vector<HostIds>& domains) {
  const Plan plan = nearest_plan(wanted, domains);
  std::string flags = fmt::format("--use {} --tp {}", plan.hosts, plan.tp);
  if (wanted.cp > 1) flags += fmt::format(" --cp {}", plan.cp);
  flags += fmt::format(" --pp {} --dp {}", plan.pp, plan.dp);
  if (wanted.ep > 1) flags += fmt::format(" --ep {}", plan.ep);
  return "the nearest plan that fits is " + flags;
}

Error sizes_do_not_multiply(const Plan& plan, const PlaceRequest& request,
                            const std::vector<HostIds>& domains) {
  const std::string given = fmt::format("{} of {} GPUs give {} ranks",
                                        counted(static_cast<std::size_t>(plan.hosts), "host"),
                                        plan.gpus_per_host, plan.hosts * plan.gpus_per_host);
  const std::string sizes = fmt::format("tp {} x cp {} x pp {}", plan.tp, plan.cp, plan.pp);
  const std::string cause =
      request.dp ? fmt::format("{} x dp {} is {:.0f}", sizes, plan.dp, ranks_needed(plan))
                 : sizes + " does not divide that";
  Plan wanted = plan;
  const double hosts = ranks_needed(plan) / static_cast<double>(plan.gpus_per_host);
  if (request.dp && hosts == std::floor(hosts) &&
      hosts <= static_cast<double>(hosts_in_whole_bundles(domains, 1))) {
    wanted.hosts = static_cast<std::int64_t>(hosts);
  }
  return bad_input({}, fmt::format("the sizes do not multiply out: {}, but {}", given, cause),
                   nearest_plan_advice(wanted, domains));
}

Error tensor_groups_do_not_fit(const Plan& plan, const std::vector<HostIds>& domains) {
  const std::size_t bundle = hosts_per_bundle(plan);
  const bool any_shared =
      std::ranges::any_of(domains, [](const HostIds& domain) { return domain.size() > 1; });
  const std::string found =
      any_shared ? fmt::format("only {} of the {} hosts needed can be grouped so",
                               hosts_in_whole_bundles(domains, bundle), plan.hosts)
                 : fmt::format("here each fast domain is one host of {} GPUs", plan.gpus_per_host);
  return bad_input({"--tp"},
                   fmt::format("tensor groups of {} need runs of {} hosts that share a fast domain "
                               "(an UltraServer or NVL72), and {}",
                               plan.tp, bundle, found),
                   nearest_plan_advice(plan, domains));
}

}  // namespace

DimensionOrder parse_dimension_order(std::string_view text) {
  const std::string advice = "join tp, cp, ep, dp and pp with hyphens, as in tp-cp-ep-dp-pp";
  const std::string lower = replace_all(to_lower(text), ",", "-");
  DimensionOrder order;
  for (const std::string_view word : split(lower, '-')) {
    const auto* const known = std::ranges::find(dimension_words, trim(word));
    if (known == dimension_words.end()) {
      throw bad_input({}, "there is no dimension " + in_quotes(word), advice);
    }
    const auto dimension = static_cast<Dimension>(known - dimension_words.begin());
    if (std::ranges::count(order, dimension) > 0) {
      throw bad_input({}, in_quotes(word) + " comes twice", advice);
    }
    order.push_back(dimension);
  }
  // One that is left out follows the dimension that it follows in Megatron's order.
  auto next = order.begin();
  for (const Dimension dimension : megatron_order()) {
    const auto found = std::ranges::find(order, dimension);
    next = (found == order.end() ? order.insert(next, dimension) : found) + 1;
  }
  return order;
}

std::string dimension_order_text(const DimensionOrder& order) {
  std::vector<std::string> words;
  for (const Dimension dimension : order) {
    words.emplace_back(dimension_words.at(static_cast<std::size_t>(dimension)));
  }
  return join(words, "-");
}

std::int64_t stride_of(const Plan& plan, Dimension dimension) {
  const std::array<std::int64_t, 5> sizes = {plan.tp, plan.cp, 1, plan.dp, plan.pp};
  std::int64_t stride = 1;
  for (const Dimension faster : plan.dimensions) {
    if (faster == dimension) break;
    stride *= sizes.at(static_cast<std::size_t>(faster));
  }
  return stride;
}

std::int64_t expert_stride_of(Plan plan) {
  const std::int64_t stage_ranks = plan.tp * plan.cp * plan.dp;
  if (stage_ranks % (plan.tp * plan.ep) != 0) plan.tp = 1;
  plan.cp = 1;
  plan.dp = stage_ranks / plan.tp / plan.ep;
  return stride_of(plan, Dimension::expert);
}

std::size_t hosts_per_bundle(const Plan& plan) {
  if (plan.tp == 1) return 1;
  const std::int64_t span = stride_of(plan, Dimension::tensor) * plan.tp;
  return static_cast<std::size_t>(span / std::gcd(span, plan.gpus_per_host));
}

std::vector<HostIds> fast_domains_of(const HostTree& tree) {
  std::vector<HostIds> domains;
  std::map<std::string, std::size_t> index_of;
  for (std::size_t host = 0; host < tree.size(); ++host) {
    const std::optional<std::string>& name = tree.hosts[host]->fast_domain;
    const std::size_t index =
        name ? index_of.try_emplace(*name, domains.size()).first->second : domains.size();
    if (index == domains.size()) domains.emplace_back();
    domains[index].push_back(host);
  }
  return domains;
}

Plan resolve_sizes(const HostTree& usable, const PlaceRequest& request) {
  if (usable.size() == 0) {
    throw bad_input({}, "there is no host to place", "check the topology and what is excluded");
  }
  const auto available = static_cast<std::int64_t>(usable.size());
  const auto earlier = static_cast<std::int64_t>(request.previous.size());
  Plan plan =
      with_open_sizes_filled(request, request.use.value_or(earlier > 0 ? earlier : available));
  const std::vector<HostIds> domains = fast_domains_of(usable);
  if (earlier > 0 && earlier != plan.hosts) {
    throw bad_input({"--previous"},
                    fmt::format("the previous order has {} hosts, not {}", earlier, plan.hosts),
                    "leave out --use to keep its size, or --previous to place afresh");
  }
  if (plan.hosts > available) {
    throw bad_input({},
                    fmt::format("{} hosts are needed, but only {} can be used{}", plan.hosts,
                                available, earlier > 0 ? ": no spare is left" : ""),
                    "add hosts or exclude fewer; " + nearest_plan_advice(plan, domains));
  }
  if (!multiplies_out(plan)) throw sizes_do_not_multiply(plan, request, domains);
  if (!fits_domains(plan, domains)) throw tensor_groups_do_not_fit(plan, domains);
  // Expert layers may have a tensor size of their own, down to 1.
  const std::int64_t stage_ranks = plan.tp * plan.cp * plan.dp;
  if (stage_ranks % plan.ep != 0) {
    throw bad_input({"--ep"},
                    fmt::format("the sizes do not multiply out: ep {} does not divide the {} ranks "
                                "of a pipeline stage",
                                plan.ep, stage_ranks),
                    nearest_plan_advice(plan, domains));
  }
  return plan;
}

}  // namespace shakedown::topology
