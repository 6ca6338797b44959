"""Polyworld's settings, and the names that they give to neurons."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lesionlab.brains.lives import COLOURS

_SETTING = re.compile(r"\s*([A-Za-z]\w*)\s+(\"[^\"]*\"|[\w.+-]+)\s*;?\s*")
_INTEGER = re.compile(r"[+-]?\d+")
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")


def read_settings(path: Path) -> dict[str, Any]:
    """The top-level settings of ``normalized.wf`` that are literals. Nothing is evaluated."""
    words: dict[str, str] = {}
    depth = 0
    for line in path.read_text("utf-8-sig", errors="replace").splitlines():
        line = line.partition("#")[0]
        if depth == 0 and (match := _SETTING.fullmatch(line)):
            words[match[1]] = match[2]
        depth += sum(map(line.count, "{[(")) - sum(map(line.count, "}])"))
    return {name: _literal(words.get(word, word)) for name, word in words.items()}


def _literal(word: str) -> bool | int | float | str:
    if word in ("True", "False"):
        return word == "True"
    if _INTEGER.fullmatch(word):
        return int(word)
    return float(word) if _DECIMAL.fullmatch(word) else word.strip('"')


def input_groups(settings: Mapping[str, Any]) -> tuple[str, ...]:
    """The input groups in order. Without settings, they are those of Lizier et al."""
    optional = {
        "mate-wait": "EnableMateWaitFeedback",
        "speed": "EnableSpeedFeedback",
        "carrying": "EnableCarry",
        "being-carried": "EnableCarry",
    }
    enabled = [name for name, switch in optional.items() if settings.get(switch) is True]
    return ("random", "energy", *enabled, *COLOURS)


def output_groups(settings: Mapping[str, Any]) -> tuple[str, ...]:
    """The output neurons in order. Without settings, they are those of Lizier et al."""
    optional = {
        "counter-turn": settings.get("YawEncoding") == "Oppose",
        "light": "L" in (settings.get("NoseColor", "L"), settings.get("BodyGreenChannel")),
        "focus": True,
        "vision-pitch": settings.get("EnableVisionPitch"),
        "vision-yaw": settings.get("EnableVisionYaw"),
        "give": settings.get("EnableGive"),
        "pick-up": settings.get("EnableCarry"),
        "drop": settings.get("EnableCarry"),
    }
    enabled = [name for name, switch in optional.items() if switch is True]
    return ("eat", "mate", "fight", "move", "turn", *enabled)
