"""A pytest plugin: which tests run side by side, and in what order. scripts/test runs each phase.

shared: tests without a mark. Two workers share each processor.
quiet:  `@pytest.mark.quiet`, for a test that mostly waits, and whose result a crowded processor
        could change: a verdict on real step times, a rate, a race that a short sleep decides.
alone:  `@pytest.mark.alone`, for such a test that itself keeps the processors busy.

Within a phase, those with `@pytest.mark.long` start first: the ones that take over 20 seconds.
"""

import pytest


def pytest_addoption(parser):
    parser.addoption("--phase", choices=["shared", "quiet", "alone"], help="run only its tests")


def group_of(item):
    """Tests that share a costly fixture stay on one worker, in order, so it is made once."""
    if "s3" in item.fixturenames:
        return "s3"
    fixtures = [found[-1] for found in item._fixtureinfo.name2fixturedefs.values()]
    return item.path.stem if any(each.scope == "module" for each in fixtures) else None


# Before xdist reads the groups.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    phase = config.getoption("phase")
    if not phase:
        return

    # A mark on one test of a group holds for the group.
    unit = {item: group_of(item) or item.nodeid for item in items}
    alone, quiet, long = ({unit[item] for item in items if item.get_closest_marker(name)}
                          for name in ("alone", "quiet", "long"))

    def phase_of(item):
        return "alone" if unit[item] in alone else "quiet" if unit[item] in quiet else "shared"

    config.hook.pytest_deselected(items=[item for item in items if phase_of(item) != phase])
    items[:] = sorted((item for item in items if phase_of(item) == phase),
                      key=lambda item: unit[item] not in long)
    for item in filter(group_of, items):
        item.add_marker(pytest.mark.xdist_group(unit[item]))
