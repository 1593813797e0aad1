#include "pilot/tariff.h"

#include "core/embedded.h"
#include "core/json.h"
#include "options/value.h"
#include "text/text_source.h"

namespace shakedown::pilot {
namespace {

double tariff_price(const OptionValue& price) {
  return price.json() == 0 ? 0 : price.positive_number();
}

std::vector<PriceTier> read_price_tiers(const OptionValue& tariff) {
  const std::optional<OptionValue> list = tariff.find("tiers");
  if (!list) return {{std::nullopt, tariff_price(tariff.need("price_usd", "price_usd = 0.01"))}};
  if (tariff.find("price_usd")) throw list->wrong("stands beside price_usd", "give one of them");
  std::vector<PriceTier> tiers;
  for (const OptionValue& item : list->items()) {
    item.allow_only({"up_to", "price_usd"});
    PriceTier tier{.price_usd = tariff_price(item.need("price_usd", "price_usd = 0.01"))};
    if (const auto end = item.find("up_to"))
      tier.up_to_bytes = static_cast<double>(end->size().count);
    const bool follows =
        tiers.empty() || (tiers.back().up_to_bytes &&
                          (!tier.up_to_bytes || tier.up_to_bytes > tiers.back().up_to_bytes));
    if (!follows) throw item.wrong("is out of order", "list the tiers by rising up_to");
    tiers.push_back(tier);
  }
  if (tiers.empty() || tiers.back().up_to_bytes) {
    throw list->wrong("gives no price for the largest volumes", "end with a tier without up_to");
  }
  return tiers;
}

Tariff parse_tariff(const std::string& file, std::string_view text) {
  const TomlDocument document = parse_toml(file, text);
  const OptionValue top(document);
  top.allow_only({"name", "billed", "per", "price_usd", "tiers", "free", "discount",
                  "header_allowance", "uncharged"});
  Tariff tariff;
  const auto name = top.find("name");
  tariff.name = name ? name->text() : file;
  const std::string billed =
      top.need("billed", "billed = \"sender\"").choice({"sender", "receiver", "both"});
  tariff.billed_ends = billed == "both" ? 2 : 1;
  tariff.unit_bytes = top.need("per", "per = \"GB\"").choice({"GB", "GiB"}) == "GB" ? 1e9 : 0x1p30;
  tariff.tiers = read_price_tiers(top);
  if (const auto free = top.find("free"))
    tariff.free_bytes = static_cast<double>(free->size().count);
  if (const auto discount = top.find("discount")) tariff.discount = discount->parsed(parse_share);
  if (const auto headers = top.find("header_allowance")) {
    tariff.header_allowance = headers->parsed(parse_share);
  }
  if (const auto uncharged = top.find("uncharged")) tariff.uncharged = uncharged->texts();
  return tariff;
}

}  // namespace

bool is_shipped_tariff(const std::string& name) {
  return name == "aws" || name == "google" || name == "azure";
}

Tariff read_tariff(const std::string& name_or_path) {
  if (!is_shipped_tariff(name_or_path)) {
    if (!std::filesystem::exists(name_or_path)) {
      throw bad_input({name_or_path}, "there is no such tariff",
                      "name aws, google, azure, or a tariff file");
    }
    return parse_tariff(name_or_path, read_text(name_or_path));
  }
  const std::string file = "examples/tariffs/" + name_or_path + ".toml";
  return parse_tariff(file, embedded_file(file));
}

Tariff assumed_tariff() {
  Tariff tariff = read_tariff("aws");
  tariff.assumed = true;
  return tariff;
}

}  // namespace shakedown::pilot
