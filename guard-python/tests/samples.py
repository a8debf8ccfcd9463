"""What several tests use."""

TOKEN = "-".join(["glpat", "k7Qzp2Xv9LmR4tWb8NcY"])
MASK = "[redacted:"
POINTS = ["before_model", "after_model", "before_tool", "after_tool"]


def rail(action, at=POINTS, detect="secrets", **more):
    return {"id": f"{action}-it", "at": at, "detect": detect, "action": action, **more}
