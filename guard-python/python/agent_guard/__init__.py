"""Checks an agent's text, tool calls, files, commands and addresses against a guard policy.

These checks judge only what the program tells them. Only `guard run` is a boundary.
"""

from ._consent import Answer, Question
from ._context import Context
from ._guard import Guard
from ._native import VERSION, PolicyError
from ._rails import Alert, Ask, Deny, Message, Redact
from ._requests import Effects
from ._text import Finding, redact, scan
from ._verdicts import Point, Record, Refused, Verdict

__all__ = [
    "Alert",
    "Answer",
    "Ask",
    "Context",
    "Deny",
    "Effects",
    "Finding",
    "Guard",
    "Message",
    "Point",
    "PolicyError",
    "Question",
    "Record",
    "Redact",
    "Refused",
    "Verdict",
    "redact",
    "scan",
]
__version__ = VERSION
