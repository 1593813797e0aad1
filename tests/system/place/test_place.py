"""`place` chooses and orders hosts; the objective is recomputed here from the paths."""

import itertools
import json
import random

import pytest
from allocations import Job, crossing_bytes, fragmented, planted, shuffled_hosts, write_aws_reply
from harness import answer, shakedown


@pytest.fixture
def file(tmp_path):
    return tmp_path / "topology.json"


def leaves(**sizes):
    """Hosts i-a1, i-a2, ... under one top node."""
    return {f"i-{leaf}{n + 1}": ("top", leaf) for leaf, size in sizes.items() for n in range(size)}


def place(file, paths, *flags, **options):
    return answer("place", write_aws_reply(file, paths), *flags, **options)


def checked_place(file, paths, job):
    result = place(file, paths, *job.flags())
    assert sorted(result["order"] + result["spares"]) == sorted(paths)
    layers = max(map(len, paths.values()))
    ours = crossing_bytes([paths[name] for name in result["order"]], job, layers)
    assert result["crossing_bytes"] == ours
    assert ours <= result["sorted_crossing_bytes"] == crossing_bytes(
        sorted(paths.values()), job, layers)
    assert all(bound <= size for bound, size in zip(result["lower_bound_bytes"], ours))
    return result


def test_small_uneven_trees_get_the_brute_force_optimum(file):
    rng = random.Random(1)
    for _ in range(40):
        pp, dp = rng.choice([(1, 4), (2, 2), (4, 1), (2, 3), (3, 2), (1, 5), (2, 4), (4, 2)])
        job = Job(pp, dp, rng.randint(1, 20), rng.randint(1, 20))
        paths = shuffled_hosts(rng, [
            tuple(itertools.accumulate(rng.choices("ab", k=rng.randint(1, 3))))
            for _ in range(rng.randint(pp * dp, max(7, pp * dp)))])
        layers = max(map(len, paths.values()))
        best = min(crossing_bytes(order, job, layers)
                   for order in set(itertools.permutations(paths.values(), pp * dp)))
        result = checked_place(file, paths, job)
        assert (result["crossing_bytes"], result["optimal"]) == (best, True)


@pytest.mark.parametrize("with_spares", [False, True])
@pytest.mark.parametrize("volumes", [(10, 1), (1, 10)])
@pytest.mark.parametrize("pp, dp", [(4, 16), (12, 10), (16, 64)])
def test_a_planted_order_is_matched(file, pp, dp, volumes, with_spares):
    job = Job(pp, dp, *volumes)
    paths, best = planted(random.Random(pp), job, with_spares)
    assert checked_place(file, paths, job)["crossing_bytes"][0] <= 1.05 * best


def test_the_order_does_not_depend_on_how_the_hosts_were_listed(file):
    paths, job = fragmented(random.Random(2), 70), Job(4, 16, 3, 2)
    first = checked_place(file, paths, job)
    second = checked_place(file, dict(reversed(paths.items())), job)
    assert (first["order"], first["spares"]) == (second["order"], second["spares"])


def test_zones_are_the_first_layer_and_rings_stay_inside_them(tmp_path):
    hosts = tmp_path / "hosts.txt"
    hosts.write_text("a[1-5] zone=a\nb[1-4] zone=b\n")
    result = answer("place", hosts, *Job(2, 4, 100, 1).flags())
    assert (result["layers"], result["crossing_bytes"], result["spares"]) == (["zone"], [4], ["a5"])
    assert result["sorted_crossing_bytes"] == [203]


def test_the_text_shows_the_tree_and_all_three_orders(file):
    paths = dict(sorted(leaves(a=3, b=2).items(), key=lambda host: host[0][-1]))
    text = shakedown("place", write_aws_reply(file, paths), *Job(2, 2, 100, 1).flags()).stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["a", "3", "2", "1", "0", "0-1"] in rows
    assert "between layer-2 switches 400 B 201 B 2 B 2 B".split() in rows


def test_another_dimension_order_puts_pipelines_side_by_side(file):
    result = place(file, leaves(a=2, b=2), *Job(2, 2, 100, 1).flags(), "--order=tp-pp-dp")
    assert [name[2] for name in result["order"]] in (list("abab"), list("baba"))
    assert result["crossing_bytes"] == [0, 2]


@pytest.mark.parametrize("flags, sizes", [
    ([], (8, 8, 1)), (["--pp=2"], (8, 4, 2)), (["--dp=2"], (8, 2, 4)), (["--dp=64"], (1, 64, 1)),
    (["--tp=2", "--pp=4"], (2, 8, 4)), (["--cp=2", "--ep=4"], (8, 4, 1))])
def test_open_sizes_are_inferred(file, flags, sizes):
    plan = place(file, leaves(a=8), *flags)["plan"]
    assert (plan["tp"], plan["dp"], plan["pp"]) == sizes


def test_a_host_sends_the_same_bytes_however_many_rings_it_is_in(file):
    for flags in (["--tp=8"], ["--tp=1"], ["--tp=4", "--cp=4"]):
        assert place(file, leaves(a=2, b=2), "--dp-bytes=7", *flags)["crossing_bytes"] == [0, 14]


def test_volumes_come_from_the_model(file):
    plan = place(file, leaves(a=8), "--pp=2", "--params=8B", "--hidden=4096", "--seq-len=1000",
                 "--global-batch=100")["plan"]
    assert (plan["dp_bytes"], plan["pp_bytes"]) == (2 * 3 / 4 * 8e9, 4 * 4096 * 100_000 / 4)


@pytest.mark.parametrize("flags, words", [
    (["--tp=8", "--pp=3", "--dp=3"], "do not multiply out"),
    (["--pp=3"], "--use 6 --tp 8 --pp 3 --dp 2"),
    (["--pp=2", "--dp=3"], "--use 6 --tp 8 --pp 2 --dp 3"),
    (["--tp=16"], "--use 8 --tp 8 --pp 1 --dp 8"),
    (["--use=9"], "only 8 can be used"),
    (["--ep=3"], "ep 3 does not divide"),
    (["--tp=99999999", "--pp=99999999", "--dp=99999999"], "do not multiply out"),
    (["--order=tp-dp-dp"], "comes twice"),
    (["--dp-bytes=-1"], "out of range"),
    (["--hidden=4096"], "--seq-len"),
    (["--max-zones=1"], "names no zones"),
    (["--max-groups=3=1"], "no layer 3"),
    (["--exclude=missing.txt"], "missing.txt"),
])
def test_what_cannot_be_placed_is_refused(file, flags, words):
    assert words in shakedown("place", write_aws_reply(file, leaves(a=8)), *flags, expect=2).stderr


def test_unplaced_hosts_are_flagged_used_last_and_far_from_each_other(file):
    paths = {"i-x1": (), "i-x2": (), **leaves(a=1, b=1)}
    result = place(file, paths, "--use=2")
    assert result["spares"] == result["unplaced"] == ["i-x1", "i-x2"]
    assert place(file, paths, "--dp-bytes=1")["crossing_bytes"] == [3, 4]


def test_spares_sit_beside_the_hosts_in_use(file):
    paths = leaves(a=5, b=5, c=2)
    assert place(file, paths, "--use=8")["spares"] == ["i-a5", "i-b5", "i-c1", "i-c2"]


@pytest.mark.parametrize("text", [
    "i-a1\ni-a2\n", "# bad\r\ni-a[1-2] slots=8  # Xid 79\r\n", "\ufeffi-a1, i-a2", "i-a1 i-a2\n",
    "Host;Why\ni-a1;slow\ni-a2;slow\n"])
def test_excluded_hosts_are_left_out(file, tmp_path, text):
    (tmp_path / "bad").write_text(text, encoding="utf-8")
    result = place(file, leaves(a=5), "--exclude", tmp_path / "bad", "--exclude=i-a3,i-a9")
    assert (result["order"], result["spares"]) == (["i-a4", "i-a5"], [])
    assert any("i-a9" in warning for warning in result["warnings"])


def test_replacing_a_host_moves_no_other(file, tmp_path):
    paths = leaves(a=5, b=5)
    before = place(file, paths, "--use=8", "--pp=2")
    (tmp_path / "before.json").write_text(json.dumps(before))
    after = place(file, paths, "--pp=2", "--previous", tmp_path / "before.json", "--exclude=i-b2")
    assert after["order"] == [name.replace("b2", "b5") for name in before["order"]]
    assert after["replacements"] == [
        {"position": before["order"].index("i-b2"), "old_host": "i-b2", "new_host": "i-b5"}]


def test_a_spread_limit_is_kept_where_it_can_be_and_rejects_where_not(file):
    paths, flags = leaves(a=6, b=6, c=4), Job(3, 4, 100, 1).flags()
    assert {name[2] for name in place(file, paths, *flags)["order"]} == set("abc")
    limited = place(file, paths, *flags, "--max-groups=2=2")
    assert {name[2] for name in limited["order"]} == set("ab")
    result = place(file, paths, *flags, "--max-groups=2=1", expect=1)
    assert [breach["layer"] for breach in result["breaches"]] == ["2"]


def test_tensor_groups_stay_inside_an_ultraserver(file, tmp_path):
    paths = {name: ("top",) for name in leaves(a=6, b=5, c=4)}
    write_aws_reply(file, paths, {name: "cr-" + name[2] for name in paths})
    flags = ["place", file, "--gpus-per-host=4", "--tp=16"]

    def domains(order):
        return ["".join(sorted({name[2] for name in order[at:at + 4]})) for at in (0, 4)]

    assert sorted(map(len, domains(answer(*flags, "--use=8")["order"]))) == [1, 1]
    (tmp_path / "before").write_text("i-a[1-4]\ni-c[1-4]\n")
    after = answer(*flags, "--previous", tmp_path / "before", "--exclude=i-a2,i-c1")
    assert domains(after["order"]) == ["a", "b"]
    assert len(after["replacements"]) == 5
    refusal = shakedown(*flags[:3], "--tp=28", "--use=14", expect=2).stderr
    assert "--use 6 --tp 24" in refusal


def test_declared_slots_count_and_exclusion_ignores_case(tmp_path):
    (tmp_path / "hosts").write_text("n[1-3] slots=4 zone=a\n")
    reply = answer("place", tmp_path / "hosts", "--exclude", "N1", "--out", tmp_path / "out")
    assert reply["order"] == ["n2", "n3"]
    assert len((tmp_path / "out" / "ranks.csv").read_text().splitlines()) == 1 + 8
