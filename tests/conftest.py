"""The plugins of system/support. pytest looks no deeper than this before it reads its options."""

pytest_plugins = ["phases", "skips", "timings"]
