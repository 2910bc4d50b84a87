"""The tables of docs/config.md say what the program declares."""

import re

from .program import ROOT, pqrsa

PLAIN_VALUE = r"\d\w*|true|false|standard|uniform|auto"


def declared():
    """Each setting's default, as the help gives it."""
    text = pqrsa("submit", "--help-all").stdout.split("Examples:")[0]
    defaults = {}
    for flag, value_name, summary in re.findall(r"^  --([\w-]+)( \S+)?\s+(.*)", text, re.MULTILINE):
        default = re.search(r"\[(.*)\]$", summary)
        defaults[flag.replace("-", "_")] = default[1] if default else "" if value_name else "false"
    del defaults["config"], defaults["dry_run"], defaults["after"], defaults["fingerprint"]
    return defaults


def documented():
    text = (ROOT / "docs/config.md").read_text().split("### Classes of nodes")[0]
    return dict(re.findall(r"^\| `(\w+)` \|(.*?)\|", text, re.MULTILINE))


def plain_value(default):
    """The value that a default begins with, if it is no description."""
    first = re.split(r"[,;]? ", default.strip().replace("`", ""))[0].replace(",", "")
    return first if re.fullmatch(PLAIN_VALUE, first) else None


def test_the_manual_has_every_setting_with_its_default():
    manual = {name: plain_value(default) for name, default in documented().items()}
    assert manual == {name: plain_value(default) for name, default in declared().items()}
    assert manual["hang_time"] is not None
