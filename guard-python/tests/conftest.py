import json
import os

import pytest
from agent_guard import Guard


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, with the current folder in it."""
    home = tmp_path.resolve() / "home"
    (home / "app").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    for name in list(os.environ):
        if name.startswith(("XDG_", "GUARD_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(home / "app")
    return home


@pytest.fixture
def guarding(home):
    """Makes a guard that has these rails and rules, and allows all else."""

    def make(*rails, rules=(), **options):
        default = dict.fromkeys(["read", "write", "exec", "connect"], "allow")
        policy = {"version": 1, "default": default, "rules": rules, "rails": rails}
        (home / "policy.yaml").write_text(json.dumps(policy))
        return Guard(home / "policy.yaml", **options)

    return make
