#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fleet/kubernetes/kubectl.h"
#include "fleet/kubernetes/pod.h"

namespace shakedown::kubernetes {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

JsonValue node_item(const std::string& name, const char* allocatable, const char* taints = "[]") {
  JsonValue node = JsonValue::parse(
      R"({"kind": "Node", "status": {"conditions": [{"type": "Ready", "status": "True"}]}})");
  node["metadata"]["name"] = name;
  node["status"]["allocatable"] = JsonValue::parse(allocatable);
  node["spec"]["taints"] = JsonValue::parse(taints);
  return node;
}

std::vector<Node> nodes_from(const std::vector<JsonValue>& items, bool is_a_pool = true,
                             const JsonValue& pod = model_pod(std::nullopt, "train:v7")) {
  return read_nodes({{"items", items}}, pod, is_a_pool);
}

constexpr const char* p5_resources = R"({"cpu": "191450m", "nvidia.com/gpu": "8",
    "vpc.amazonaws.com/efa": "32", "hugepages-2Mi": "10562Mi", "hugepages-1Gi": "0"})";

TEST(KubernetesNodes, APodGetsAllDevicesButOneShareOfASharedOne) {
  const std::vector<Node> nodes = nodes_from(
      {node_item("n10", R"({"amd.com/gpu": "8", "rdma/ib": "1k", "nvidia.com/rdma-vf": "8"})"),
       node_item("n9", p5_resources)});

  EXPECT_EQ(nodes[0].host(), (Host{"n9", 8}));
  EXPECT_THAT(nodes[0].devices,
              ElementsAre(Pair("hugepages-2Mi", "10562Mi"), Pair("nvidia.com/gpu", "8"),
                          Pair("vpc.amazonaws.com/efa", "32")));
  EXPECT_THAT(nodes[1].devices, ElementsAre(Pair("amd.com/gpu", "8"),
                                            Pair("nvidia.com/rdma-vf", "8"), Pair("rdma/ib", "1")));
}

TEST(KubernetesNodes, ATemplateThatAsksForDevicesGetsNoOthers) {
  const JsonValue pod = JsonValue::parse(
      R"({"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": 4}}}]}})");

  const Node node = nodes_from({node_item("n1", p5_resources)}, true, pod).at(0);

  EXPECT_EQ(node.host().slots, 4);
  EXPECT_TRUE(node.devices.empty());
}

TEST(KubernetesNodes, OnlyTheTaintOfTheWholeChosenPoolIsTolerated) {
  const char* pool = R"([{"key": "team", "value": "ml", "effect": "NoSchedule"}])";
  const char* broken = R"([{"key": "team", "value": "ml", "effect": "NoSchedule"},
                           {"key": "xid", "effect": "NoSchedule"}])";
  const std::vector<JsonValue> items = {node_item("n1", "{}", pool), node_item("n2", "{}", broken)};
  const char* own = R"([{"key": "node.kubernetes.io/disk-pressure", "effect": "NoSchedule"}])";

  EXPECT_EQ(nodes_from(items)[0].trouble, std::nullopt);
  EXPECT_EQ(nodes_from(items)[0].tolerations.size(), 1);
  EXPECT_EQ(nodes_from(items)[1].trouble, "has the taint xid:NoSchedule");
  EXPECT_EQ(nodes_from(items, false)[0].trouble, "has the taint team:NoSchedule");
  EXPECT_TRUE(nodes_from({node_item("n1", "{}", own)})[0].trouble);
}

TEST(KubernetesPods, ACopyOfALivePodIsNotItsControllersAndStaysOnItsNode) {
  const JsonValue model = pod_in(JsonValue::parse(R"({
    "metadata": {"name": "train-0", "labels": {"app": "train", "pod-template-hash": "5d"}},
    "spec": {"nodeName": "elsewhere", "affinity": {"nodeAffinity": {
      "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{}, {}]}}},
      "containers": [{"name": "main", "args": ["train.py"], "livenessProbe": {},
                      "volumeMounts": [{"name": "own", "mountPath": "/dev/shm"}]}]}})"))
                              .value_or(JsonValue{});

  JsonValue pod = pod_for(model, nodes_from({node_item("ip-1.ec2", p5_resources)}).at(0), "r1");

  EXPECT_EQ(pod["metadata"]["name"], "shakedown-r1-ip-1-ec2");
  EXPECT_EQ(pod["metadata"]["labels"].dump(), R"({"app":"train","shakedown/run":"r1"})");
  EXPECT_FALSE(pod["spec"].contains("nodeName") || pod["spec"].contains("volumes"));
  JsonValue& container = pod["spec"]["containers"][0];
  EXPECT_FALSE(container.contains("args") || container.contains("livenessProbe"));
  EXPECT_TRUE(container["resources"]["requests"].contains("memory"));
  for (JsonValue& term : pod["spec"]["affinity"]["nodeAffinity"].front()["nodeSelectorTerms"]) {
    EXPECT_EQ(term["matchFields"][0]["values"][0], "ip-1.ec2");
  }
}

TEST(KubernetesPods, LongNodeNamesStayApart) {
  const std::string stem(70, 'n');

  EXPECT_EQ(pod_name("r1", stem + "1").size(), 63);
  EXPECT_NE(pod_name("r1", stem + "1"), pod_name("r1", stem + "2"));
}

JsonValue pod_with_status(const char* status) {
  JsonValue pod =
      JsonValue::parse(R"({"spec": {"nodeName": "n1", "containers": [{"name": "job"}]}})");
  pod["status"] = JsonValue::parse(status);
  return pod;
}

TEST(KubernetesPods, ASlowPullIsWaitedForAndAWrongNameIsNot) {
  const JsonValue pulling = pod_with_status(
      R"({"containerStatuses": [{"state": {"waiting": {"reason": "ContainerCreating"}}}]})");
  const JsonValue wrong = pod_with_status(R"({"containerStatuses": [{"image": "t:v8", "state":
      {"waiting": {"reason": "ErrImagePull", "message": "t:v8: not found"}}}]})");

  EXPECT_EQ(obstacle_of(pulling, std::nullopt).patience, Seconds{1800});
  EXPECT_THAT(obstacle_of(pulling, "secret not found").fault.why, HasSubstr("secret not found"));
  EXPECT_EQ(obstacle_of(wrong, std::nullopt).patience, Seconds{0});
  EXPECT_FALSE(obstacle_of(wrong, std::nullopt).fault.is_the_nodes);
}

TEST(KubernetesPods, ADeletionIsNoEvidenceAgainstTheNode) {
  JsonValue evicted = pod_with_status(
      R"({"phase": "Failed", "reason": "Evicted", "message": "The node had DiskPressure."})");

  EXPECT_TRUE(fate_of(evicted).is_the_nodes);
  EXPECT_THAT(fate_of(evicted).why, HasSubstr("DiskPressure"));
  evicted["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z";
  EXPECT_FALSE(fate_of(evicted).is_the_nodes);
  EXPECT_FALSE(fate_of(JsonValue{}).is_the_nodes);
}

TEST(KubernetesCalls, EachPodGetsItsOwnCause) {
  const os::Finished call{
      .status = os::ExitStatus{1},
      .errors =
          "Error from server (Forbidden): pods \"p1\" is forbidden: exceeded quota: gpus\n"
          "Error from server (Forbidden): pods \"p2\" is forbidden: violates PodSecurity\n"};

  EXPECT_THAT(kubectl_failure("go on", call, "p1").what(), HasSubstr("quota refuses"));
  EXPECT_THAT(kubectl_failure("go on", call, "p2").what(), HasSubstr("admission policy"));
}

}  // namespace
}  // namespace shakedown::kubernetes
