"""A guard's checks, for one context."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

from . import _native
from ._consent import Consent
from ._context import Context
from ._masks import Masks
from ._rails import OwnRail, PolicyRail, judge_content
from ._requests import Effects, Path, RequestKind, judge_effects, rule_on, settle
from ._steps import Steps
from ._verdicts import Point, Verdict, conclude, rail_record, report

T = TypeVar("T")


@dataclass(frozen=True)
class Checker:
    """What `Guard`, `protect` and the adapters are all made of."""

    policy: _native.Policy
    rails: tuple[PolicyRail | OwnRail, ...]
    context: Context
    consent: Consent
    masks: Masks

    def has_rails_at(self, point: Point) -> bool:
        """At one of the model's points."""
        return any(rail.applies(point, None) for rail in self.rails)

    def content(self, point: Point, content: T, tool: str | None = None) -> Steps[Verdict[T]]:
        return judge_content(self.rails, point, tool, content, self.context, self.consent)

    def result_for_model(self, result: T) -> Steps[Verdict[T]]:
        """Its records speak of a result, so that a model can tell that the tool has run."""
        return judge_content(
            self.rails, "before_model", None, result, self.context, self.consent, "after_tool"
        )

    def request(
        self, kind: RequestKind, target: object, cwd: Path | None = None
    ) -> Steps[Verdict[None]]:
        ruling = rule_on(self.policy, kind, target, cwd)
        return (yield from settle(self.policy, ruling, target, self.context, self.consent))

    def call(self, tool: str, arguments: T, effects: Effects | None) -> Steps[Verdict[T]]:
        """The rails, and then the rules on the arguments as the tool would get them."""
        effects = effects or Effects()
        if isinstance(arguments, Mapping) and not effects.takes_masks:
            if reason := self.masks.objection(tool, arguments):
                records = [rail_record("before_tool", "builtin", "deny", reason)]
                report(records)
                return conclude(records, arguments)
        verdict = yield from self.content("before_tool", arguments, tool)
        if not verdict:
            return verdict
        arguments = verdict.enforce()
        if isinstance(arguments, Mapping):
            if verdict.decision == "redact":
                self.masks.note(tool, arguments)
            records = yield from judge_effects(effects, arguments, self.request)
        else:
            reason = "The arguments are not an object with a value for each name."
            records = [rail_record("before_tool", "builtin", "deny", reason)]
        return conclude([*verdict.records, *records], arguments)
