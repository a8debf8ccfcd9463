"""Times the calls of the Python package."""

import statistics
import time
from collections.abc import Callable

from agent_guard import Guard, scan

CODE = "int main(void) { return 0; }\n"


def row(name: str, is_right: Callable[[], object]) -> None:
    times = []
    for _ in range(50):
        began = time.perf_counter()
        if not is_right():
            raise SystemExit(f"{name} went wrong")
        times.append(time.perf_counter() - began)
    print(f"| {name} | {statistics.median(times) * 1e3:.3f} ms |")


guard = Guard("default")
small, large = (
    CODE * lines + "postgres://app:" + "k7Qzp2Xv9LmR@db/app" for lines in (1, 35_000)
)
print("\n| in Python | median of 50 |\n| --- | --- |")
row("`Guard()`", lambda: Guard("default"))
row("`check_file`", lambda: guard.check_file("write", "notes.md"))
row("`check_command`", lambda: not guard.check_command("git add . && git push --force"))
row("`scan` of two lines", lambda: scan(small))
row("`scan` of 1 MB", lambda: scan(large))
row("`check` of 1 MB", lambda: guard.check("before_model", large).decision == "redact")
