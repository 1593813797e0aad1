#include "formats/hosts_file.h"

#include "support/support.h"

namespace shakedown::formats {
namespace {

Hosts hosts_in_text(std::string_view text) {
  const test::TemporaryFolder folder;
  return read_hosts_file(folder.write("hosts.txt", text));
}

TEST(HostsFile, KeepsTheOrderAndExpandsRanges) {
  const Hosts expected = {{"z9", 1, {}, "fd00::9"},
                          {"gpu01", 8, "a", {}},
                          {"gpu02", 8, "a", {}},
                          {"gpu07", 8, "a", {}},
                          {"10.0.0.1", 1, {}, {}}};
  EXPECT_EQ(hosts_in_text("# pool\nz9 address=[fd00::9]\n\n"
                          "gpu[01-02, 07] slots=8 zone=a # rack 1\n10.0.0.1"),
            expected);
}

TEST(HostsFile, ReadsALineHoweverItIsTyped) {
  const Hosts expected = {{"a1", 8, "a", {}}};
  for (const char* text :
       {"\uFEFFa1 slots=8 zone=a\r\n", "  a1\tSLOTS = 8   Zone =a ", "a1, slots=8, zone=\"a\"",
        "a1\u00A0slots=8\u00A0zone=a", "a1 count=8 max-slots=16 zone=a", "a1 zone=a max_slots=8"}) {
    EXPECT_EQ(hosts_in_text(text), expected) << text;
  }
}

TEST(HostsFile, RefusesABadLineWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> causes = {
      {"A1", "duplicate host A1: it is already on line 1"},
      {"a[1-2]", "duplicate host a1"},
      {"b1 slot=8", "no key"},
      {"b1 slots=0", "slots is"},
      {"b1 slots=1.5", "slots is"},
      {"b1 slots=1,5", "key=value"},
      {"b1 slots= zone=a", "no value"},
      {"b1 slots=1 slots=2", "twice"},
      {"b1 slots=9 max_slots=8", "above"},
      {"b1 b2", "key=value"},
      {"b1,8", "not a host name"},
      {"b1:8", "not a host name"},
      {"-v", "not a host name"},
      {"b1;b2", "not a host name"},
      {"b[1 2]", "bracket"},
      {"b1 zone=A", "only in case"},
      {"b1 address=10.0.0.256", "not an IP address"},
      {"b[1-2] address=10.0.0.1", "share one address"},
      {"b1 port=22", "log in"},
      {"slots=8", "no host"}};
  for (const auto& bad : causes) {
    const Error error = test::error_from([&] { hosts_in_text("a1 zone=a\n\n" + bad.first); });
    EXPECT_EQ(error.code, ExitCode::bad_input) << bad.first;
    EXPECT_EQ(error.where.line, 3U) << bad.first;
    EXPECT_THAT(error.what(), testing::HasSubstr(bad.second)) << bad.first;
  }
}

TEST(HostsFile, RefusesAFileWithoutHosts) {
  for (const char* text : {"", "# none yet\n\n"}) {
    const Error error = test::error_from([&] { hosts_in_text(text); });
    EXPECT_EQ(error.code, ExitCode::bad_input);
    EXPECT_THAT(error.what(), testing::HasSubstr("no hosts"));
  }
}

}  // namespace
}  // namespace shakedown::formats
