#include "core/secrets.h"

#include <gtest/gtest.h>

#include <string>

#include "core/text.h"

namespace shakedown {
namespace {

// Built here, so that no scanner takes this file for a leak.
const std::string made_up_tail = "Zq81Zq81Zq81Zq81Zq81Zq81Zq81Zq81Zq81";

TEST(Secrets, AreKnownByTheirShape) {
  for (const std::string& line :
       std::vector<std::string>{"401 for hf_" + made_up_tail,
                                "\x1b[31mghp_" + made_up_tail,
                                "key sk-" + made_up_tail + " refused",
                                "GET https://s3.example/k?X-Amz-Signature=Zq81ab&X-Amz-Expires=60",
                                "https://blob.example/c?sv=2024&sig=Zq81%2Fab%3D",
                                "postgres://bob:Zq81@db.example/x",
                                "postgres://bob:a@Zq81@db.example/x",
                                "git clone https://" + made_up_tail + "@git.example/x",
                                "> Authorization: Basic Zq81ab==",
                                "-H 'X-Api-Key: Zq81'",
                                R"({"password": "Zq81 two", "loss": 2.5})",
                                R"({\"api_key\": \"Zq81\"})",
                                "Command '['train', '--hf-token', 'Zq81']' returned 1",
                                "  wandb_api_key ................ Zq81",
                                "+ wandb login Zq81",
                                "api_key     = Zq81",
                                "\x1b[1mpassword\x1b[0m: \x1b[32mZq81",
                                "{'api_key': b'Zq81'}",
                                "machine h login bob password Zq81",
                                "+ aws configure set aws_secret_access_key Zq81",
                                "redis://:Zq81/Zq81@h:1",
                                "+ mysql -u bob -pZq81",
                                "<password>Zq81</password>",
                                "curl -s -u bob:Zq81 https://x.example",
                                "https://hooks.slack.com/services/T0/B0/Zq81Zq81",
                                made_up_tail + made_up_tail.substr(0, 28)}) {
    const std::string clean = SecretCleaner().clean(line);
    EXPECT_FALSE(contains(clean, "Zq81")) << clean;
    EXPECT_TRUE(contains(clean, withheld_secret)) << clean;
    EXPECT_EQ(SecretCleaner().clean(clean), clean);
  }
}

TEST(Secrets, LeaveTrainingLogsAsTheyAre) {
  SecretCleaner cleaner;
  cleaner.learn_variable("TOKENIZERS_PARALLELISM", "false");
  cleaner.learn_variable("MAX_TOKENS", "40960000");
  cleaner.learn_variable("METRIC_KEY", "step_time_s");
  cleaner.learn_variable("HF_TOKEN_PATH", "/home/me/token");
  cleaner.learn_variable("DB_PASSWORD", "1234");
  cleaner.learn_variable("PWD", "/Work/Run1");
  cleaner.learn_command({"train --max_tokens 40960000 --tokenizer llama3-8b --eos-token im_end_1"});
  for (const char* line :
       {"step,step_time_s,tokens", "1234,0.1234,40960000", "TOKENIZERS_PARALLELISM=false",
        "step 5 | tokens: 40960000 | max_tokens=8192 | time per token: 0.52ms | loss/token=2.31",
        "tokenizer llama3-8b, pad_token: <pad>, eos_token=im_end_1, hub_token=None",
        "'hub_token': '<HUB_TOKEN>', 'forward_pass': 12.5, 'token': 17",
        R"({"Key": "run7/step-000010/part0", "NextToken": "abc123def456"})",
        "docker://ubuntu:22.04@sha256:0123 in /Work/Run1, ssh://git@host.example:22/x",
        "Permission denied (publickey,password). Reading /home/me/token", "export API_KEY=$KEY",
        "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"}) {
    EXPECT_EQ(cleaner.clean(line), line);
  }
}

TEST(Secrets, AreKnownByTheirValueOnceNamed) {
  SecretCleaner cleaner;
  cleaner.learn_variable("PGPASSWORD", "hunter2");
  cleaner.learn_variable("SERVICE_TOKEN", "correcthorse");
  cleaner.learn_variable("HF_TOKEN_READ", "named4suffix");
  cleaner.learn_variable("DATABASE_URL", "mysql://me:in-a-url@db/x");
  cleaner.learn_variable("DEPLOY_SECRET", "first-line-1\nsecond-line-2");
  cleaner.learn_command({"sh", "-c", "OTHER_KEY=a1b2c3d4 train --api-key 'from a flag'"});
  cleaner.learn_command({"train", "--password", "next-word"});
  for (const char* value : {"hunter2", "correcthorse", "named4suffix", "in-a-url", "second-line-2",
                            "a1b2c3d4", "from a flag", "next-word"}) {
    EXPECT_EQ(cleaner.clean(std::string("refused ") + value + "."), "refused withheld-secret.");
  }
}

TEST(Secrets, AreNotCutInHalfByAQuote) {
  EXPECT_FALSE(contains(in_quotes(std::string(100, '.') + " hf_" + made_up_tail), "Zq81"));
}

}  // namespace
}  // namespace shakedown
