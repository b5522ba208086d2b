"""The `yolomg` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import errno
import io
import sys
from importlib.util import find_spec
from typing import Any

import click

from yolomg.cli import cache, check, compare, demo, evaluate, export, motionmaps, predict, refilm, sweep, train
from yolomg.cli.adapt import adapt
from yolomg.cli.help_pages import OrderedGroup, examples
from yolomg.cli.misplaced_urls import refuse_urls
from yolomg.cli.repeated_options import refuse_repeats
from yolomg.cli.review import review
from yolomg.cli.runs import runs
from yolomg.cli.train_classifier import train_classifier
from yolomg.core.errors import InputError
from yolomg.core.memory import keep_freed_memory

DISK_FULL_ADVICE = {
    errno.ENOSPC: "The disk is full. Free some space and run the same command again.",
    errno.EDQUOT: "The disk quota is used up. Free some space and run the same command again.",
}


class MainGroup(OrderedGroup):
    """Checks the arguments of every command, and prints the errors that a user can mend without a traceback."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            refuse_urls(args)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            refuse_repeats(command, ctx, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from None
        except ModuleNotFoundError as error:
            if find_spec("torch"):
                raise
            raise click.ClickException(
                f"This command needs the module {error.name}, which is not installed. The small install can only "
                "predict and review. For the other commands, run `pip install .` in your clone of yolomg."
            ) from None
        except OSError as error:
            if not error.filename and error.errno not in DISK_FULL_ADVICE:
                raise
            message = f"{error.filename or 'Writing'}: {error.strerror}. {DISK_FULL_ADVICE.get(error.errno or 0, '')}"
            raise click.ClickException(message.strip()) from None


def show_version(ctx: click.Context, _: click.Parameter, is_asked: bool) -> None:
    """Prints the version that runs record, which in a checkout may differ from that of the last install."""
    if is_asked:
        from yolomg.core.version import our_version

        click.echo(f"yolomg, version {our_version()}")
        ctx.exit()


@click.group(
    cls=MainGroup,
    epilog=examples("yolomg demo", "yolomg train --help"),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option(
    "--version", is_flag=True, is_eager=True, expose_value=False, callback=show_version, help="Show the version."
)
def main() -> None:
    """Find tiny drones in video from a moving camera."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A batch job's locale may not hold a video's name.
        sys.stdout.reconfigure(errors="backslashreplace")
    if "" not in sys.path:  # For `module:callable` names. Last, so that no file there can stand in for a library.
        sys.path.append("")
    keep_freed_memory()


main.add_section("Prepare the data", check.check, motionmaps.motionmaps, cache.cache, refilm.refilm)
main.add_section("Train", train.train, train_classifier, sweep.sweep)
main.add_section("Evaluate", runs, evaluate.evaluate, compare.compare)
main.add_section("Use a detector", predict.predict, review, adapt, export.export)
main.add_section("Try it all", demo.demo)
