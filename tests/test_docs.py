"""The manual agrees with the code: its commands parse, its links lead somewhere, and its names are real."""

import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from unittest.mock import MagicMock

import click
import pytest
import yaml
from factories import ROOT
from pages import PAGES, blocks, commands, prose

import yolomg
from yolomg.cli import main
from yolomg.core.settings import parse_overrides
from yolomg.motion.recipe import load_motion_recipe
from yolomg.training.config import load_train_config
from yolomg.training.loop import Loop
from yolomg.training.sweeps.definition import read_sweep

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
PLACEHOLDER = re.compile(r"[A-Z][A-Z:=/]*|\w+=\.*")
"""Such as DIR, KEY=VALUE and init=..."""


def printed_commands(page):
    """Each with whether it stands in a block. One in a sentence may leave out its arguments."""
    for language, text in blocks(page):
        if language == "sh" and re.search(r"\b(yolomg|make|sbatch|python) ", text):
            yield from ((words, True) for words in commands(text))
    for text in re.findall(r"`([^`]+)`", prose(page)):
        if re.search(r"(^|\| )(yolomg|make) ", text):
            yield from ((words, False) for words in commands(text))


def arguments_for_yolomg(words):
    """Of a command that runs it directly, in a pipe, under torchrun or through a job script."""
    for place, word in enumerate(words):
        if word == "yolomg" and (place == 0 or words[place - 1] in ("|", "-m")):
            return words[place + 1 :]
        if word.endswith(".sbatch"):
            assert (ROOT / word).is_file(), f"{word} does not exist"
            return [Path(word).stem, *words[place + 1 :]]
    return None


def made(words, is_whole):
    """The commands that make would run."""
    if not is_whole and len(words) == 2:
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
        return []
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    dry_run = ["make", "--dry-run", "--old-file=install", "--file", ROOT / "Makefile", *words[1:]]
    return commands(subprocess.check_output(dry_run, text=True))


def parse(arguments, is_whole):
    """As the command would, without running it. A synopsis is read with all of its options given."""
    command, rest = main, [re.sub(r"[\[\]]|\.\.\.|\|.*", "", word) for word in arguments]
    while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
        command = command.commands[rest.pop(0)]
    context, given = click.Context(command), {}
    with suppress(() if is_whole else click.BadOptionUsage):
        values, extra, _ = command.make_parser(context).parse_args(rest)
        assert not extra
        for parameter in command.params:
            value = values.get(parameter.name)
            texts = value if isinstance(value, list | tuple) else [value] * isinstance(value, str)
            assert texts or not (parameter.required and is_whole), f"{parameter.name} is missing"
            given[parameter.name] = [text for text in texts if not PLACEHOLDER.fullmatch(text)]
            for text in given[parameter.name]:
                parameter.type.convert(text, parameter, context)
        load_recipes(command.name, given)


def load_recipes(command, given):
    settings = parse_overrides(given.get("overrides", []))
    if command == "motionmaps":
        for recipe in given["recipes"] or ["default"]:
            load_motion_recipe(recipe, settings)
    elif command in ("train", "demo", "sweep"):
        (recipe,) = given.get("recipe") or ["demo" if command == "demo" else "crops"]
        load_train_config(recipe, settings)
    for sweep in given["name"] if command == "sweep" else []:
        read_sweep(sweep, {})


def check_commands(page):
    for words, is_whole in printed_commands(page):
        try:
            for line in made(words, is_whole) if words[0] == "make" else [words]:
                if (arguments := arguments_for_yolomg(line)) is not None:
                    parse(arguments, is_whole)
        except Exception as error:
            raise AssertionError(f"{' '.join(words)}: {error!r}") from error
        for script in re.findall(r"\b(?:benchmarks|examples)/\S+\.py", " ".join(words)):
            assert (ROOT / script).is_file(), f"{script} does not exist"


@each_page
def test_every_command_parses(page, monkeypatch):
    for _, text in blocks(page.read_text()):
        if module := re.match(r"# (\w+\.py)\n", text):
            Path(module[1]).write_text(text)
    monkeypatch.syspath_prepend(Path.cwd())
    check_commands(page.read_text())


@pytest.mark.parametrize(
    "command",
    [
        *("yolomg trian", "yolomg eval --strid 2", "yolomg predict a.mp4 --save xml", "yolomg cache export a b"),
        *("yolomg eval [--match middle]", "yolomg sweep table9", "cat a | yolomg motionmaps x --set stepp=1"),
        *("make train RECIPE=tiny", "make train EPOCHS=3", 'make train RECIPE=paper-640 SET="crop=64"'),
    ],
)
def test_a_stale_command_would_be_noticed(command):
    with pytest.raises(AssertionError):
        check_commands(f"Run this:\n\n    {command}\n")


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page.read_text()), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in readme] == []


def test_the_commit_hooks_use_the_pinned_ruff():
    (pin,) = re.findall(r"^ruff==.*", (ROOT / "constraints.txt").read_text(), re.M)
    (repository,) = yaml.safe_load((ROOT / ".pre-commit-config.yaml").read_text())["repos"]
    assert [hook["additional_dependencies"] for hook in repository["hooks"]] == [[pin], [pin]]


def public_members():
    """Returns the members that docs/python.md lists for each class."""
    rows = re.findall(r"^\| \[`(\w+)[^|]*\|[^|]*\| (`.*) \|$", (ROOT / "docs/python.md").read_text(), re.M)
    return {name: re.findall(r"`(\w+)`", members) for name, members in rows}


def test_the_attributes_that_are_listed_as_public_are_set(zarr_cache):
    """`make docs` finds each member in its class, but there an annotation is enough."""
    cache, members = yolomg.open_cache(zarr_cache), public_members()
    loop = Loop(MagicMock(device="cpu"), MagicMock(), MagicMock(), [])
    for example in (cache, cache["a"], loop, yolomg.Detector.load(), yolomg.Run("run")):
        assert [name for name in members[type(example).__name__] if name not in dir(example)] == []
