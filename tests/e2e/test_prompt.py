"""The help, and what `make install` generates from the same declarations."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .program import BUILD, ENV, ROOT, pqrsa


def commands():
    return re.findall(r"(?m)^  ([a-z][a-z-]+)   ", pqrsa("--help").stdout)


def flags(command, listing="--help-all"):
    return re.findall(r"(?m)^  (--[\w-]+)", pqrsa(*command.split(), listing).stdout)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("installed") / "my [tools]"
    make = ["make", "-C", ROOT, f"BUILD={BUILD}", "-o", BUILD / "pqrsa", "install", f"PREFIX={prefix}"]
    subprocess.run(make, env=ENV | {"MAKEFLAGS": ""}, check=True, capture_output=True)
    return prefix


def test_the_help_groups_commands_and_puts_common_flags_first():
    groups = dict(re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", pqrsa("--help").stdout))
    assert "keygen" in groups["Make a key"] and "decrypt" in groups["Use a key"]
    assert max(text.count("\n") for text in groups.values()) < 10
    assert {"--key-size", "--seed-file", "--durable"} <= set(flags("keygen")[:14])
    assert flags("decrypt")[:3] == ["--key", "--in", "--out"]
    documented = set(re.findall(r"`([a-z-]+)[ `]", (ROOT / "docs/commands.md").read_text()))
    assert len(commands()) > 25 and set(commands()) <= documented


def test_a_commands_help_is_short_and_shows_only_what_affects_it():
    for name in [*commands(), "submit decrypt", "submit keygen", "submit audit", "submit check"]:
        shown = flags(name, "--help")
        assert 0 < len(shown) <= 25 and set(shown) <= set(flags(name)), name
    for name, flag in (("check", "--big-levels"), ("submit", "--init-only"), ("encrypt", "--seed-file")):
        assert flag in flags(name) and flag not in flags(name, "--help")


def test_every_command_has_examples():
    for name in commands():
        assert f"pqrsa {name}" in pqrsa(name, "--help").stdout.split("Examples:")[1]


def test_the_man_page_has_every_command_and_flag(prefix):
    page = (prefix / "share/man/man1/pqrsa.1").read_text().replace("\\-", "-").replace("\\&", "")
    sections = {section.split()[1]: section for section in page.split("\n.SS ")[1:]}
    assert list(sections) == commands()
    for command in ("keygen", "submit", "report", "export"):
        assert set(flags(command)) <= set(re.findall(r"--[\w-]+", sections[command]))
    if shutil.which("groff"):
        checked = ["groff", "-man", "-ww", "-z", prefix / "share/man/man1/pqrsa.1"]
        assert subprocess.run(checked, capture_output=True, text=True).stderr == ""


def test_bash_completes_commands_flags_choices_and_paths(prefix):
    def offers(*words):
        script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _pqrsa pqrsa "${@: -1}" "${@: -2:1}"; printf '%s\\n' "${COMPREPLY[@]}" """
        shell = ["bash", "-c", script, prefix / "share/bash-completion/completions/pqrsa", "pqrsa", *words]
        return sorted(filter(None, subprocess.check_output(shell, text=True).split("\n")))

    Path("my run").mkdir()
    Path("my.seed").touch()
    assert offers("re") == ["repair", "report", "restore", "resume"]
    assert offers("keygen", "run", "--") == sorted([*flags("keygen"), "--help"])
    assert offers("report", "run", "--format", "") == ["csv", "json", "latex", "text"]
    assert offers("keygen", "run", "--kernel", "=", "avx") == ["avx2", "avx512"]
    assert offers("status", "my") == ["my run"]
    assert offers("keygen", "run", "--seed-file", "my") == ["my run", "my.seed"]
    assert offers("keygen", "run", "--threads", "") == []
    assert offers("submit", "dec") == ["decap", "decrypt"]
    assert {"--key", "--partition", "--dry-run"} <= set(offers("submit", "decrypt", "--"))


def test_zsh_gets_each_commands_arguments(prefix, require):
    require(shutil.which("zsh"), "zsh is not installed")
    script = (
        """_arguments() { print -rl -- "$@" }; fpath=($0); autoload _pqrsa; words=("$@") CURRENT=$#; _pqrsa"""
    )
    shell = ["zsh", "-fc", script, prefix / "share/zsh/site-functions", "pqrsa", "report", "--"]
    specs = subprocess.check_output(shell, text=True)
    assert re.findall(r"(?m)^\*?(--[\w-]+)", specs) == ["--help", *flags("report")]
    assert "(text csv json latex)" in specs


def test_the_modulefile_names_the_prefix(prefix):
    (module,) = (prefix / "share/modulefiles/pqrsa").iterdir()
    assert module.name in pqrsa("--version").stdout and module.read_text().startswith("#%Module")
    assert f'prepend-path PATH "{prefix.parent}/my \\[tools\\]/bin"' in module.read_text()
