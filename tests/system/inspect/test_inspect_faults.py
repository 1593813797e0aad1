"""Kernels, node labels and nccl-tests faults that must not go unseen, and input past a limit."""

import json

import pytest

from harness import answer, shakedown

BANNER = ("# nThread 1 nGpus 1 minBytes 8 maxBytes 9\n"
          "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n")
FOOTER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n"


@pytest.fixture
def inspected(tmp_path):
    def inspect(content):
        path = tmp_path / "saved"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return answer("inspect", path)
    return inspect


def rows(*rates, label=""):
    return "".join(f"{label} {8 << (20 + n)} 2 float sum -1" + f"{label} 9.0 {rate} {rate} 0" * 2
                   + "\n" for n, rate in enumerate(rates))


@pytest.mark.parametrize("name, collective", [
    ("void rcclGenericKernel<2, true>(ncclDevKernelArgsStorage<4096ul>)", "other"),
    ("void deep_ep::intranode::combine<__nv_bfloat16, 8, 768>(float*)", "all_to_all"),
    ("void (anonymous namespace)::two_shot_all_reduce_kernel<float, 16>(float**)", "all_reduce"),
    ("void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)", None),
    ("void at::native::reduce_kernel<512, 1>(ncclLike)", None)])
def test_only_kernels_that_move_data_are_collectives(inspected, name, collective):
    kernel = {"ph": "X", "cat": "kernel", "name": name, "ts": 0, "dur": 7}
    found = inspected({"traceEvents": [kernel]})["summary"]["collectives"]
    assert [kind["collective"] for kind in found] == ([collective] if collective else [])


@pytest.mark.parametrize("prefix, layers", [
    ("oci.oraclecloud.com/rdma.", ["hpc_island_id", "network_block_id", "local_block_id"]),
    ("ib.coreweave.cloud/", ["fabric", "superpod", "leafgroup"]),
    ("topology.nebius.com/", ["gpu-cluster-id", "tier-2", "tier-1"]),
    ("fabric.topograph.run/", ["tier-2", "tier-1", "tier-0"]),
    ("network.topology.nvidia.com/", ["core", "spine", "leaf"])])
def test_each_clouds_node_labels_run_top_first(inspected, prefix, layers):
    nodes = [{"kind": "Node", "metadata": {"name": f"n{n}", "labels": {
        prefix + layer: f"{layer}-{n >> (2 - depth)}" for depth, layer in enumerate(layers)}}}
        for n in range(4)]
    assert inspected({"kind": "List", "items": nodes})["summary"]["groups_per_layer"] == [1, 2, 4]


@pytest.mark.parametrize("label", ["[0]", " 0:", "[default0]:"])
def test_a_launchers_label_may_tear_a_row(inspected, label):
    assert inspected(BANNER + rows(5, 6, label=label) + FOOTER)["summary"]["rows"] == 2


@pytest.mark.parametrize("before", ["", " 8 2 float sum -1"])
def test_a_failed_test_names_its_host_and_cause(inspected, before):
    failed = inspected(BANNER + before + "gpu7: Test CUDA failure common.cu:9 'out of memory'\n")
    assert any("on gpu7" in text and "out of memory" in text for text in failed["warnings"])


@pytest.mark.parametrize("rates, collapses", [((9, 30, 40, 8), True), ((9, 4, 30, 28), False)])
def test_bandwidth_that_falls_at_large_sizes_gets_a_warning(inspected, rates, collapses):
    assert bool(inspected(BANNER + rows(*rates) + FOOTER)["warnings"]) == collapses


@pytest.mark.parametrize("recipe", [
    "a." * 50_000 + "a = 1", "[" + '"a b" . ' * 50_000 + "a]", "[[" + "a." * 50_000 + "a]]",
    "x = {" + "a." * 50_000 + "a = 1}", "x = " + "[" * 50_000, "x = " + "{a.b.c = " * 50_000,
    "x = " + ("{" + "a." * 30 + "a = ") * 250 + "1" + "}" * 250], ids=range(7))
def test_a_deep_recipe_is_refused(tmp_path, recipe):
    (tmp_path / "pilot.toml").write_text(recipe + "\n")
    refused = shakedown("pilot", tmp_path / "pilot.toml", "--dry-run", expect=2)
    assert "pilot.toml:1" in refused.stderr


def test_the_limit_on_hosts_counts_all_lines(tmp_path):
    (tmp_path / "hosts").write_text("a[1-500000]\nb[1-500001]\n")
    refused = shakedown("init", "--hosts", tmp_path / "hosts", "--out", tmp_path / "pilot.toml",
                        expect=2)
    assert "hosts:2" in refused.stderr and "1000000" in refused.stderr
