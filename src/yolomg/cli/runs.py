from pathlib import Path

import click

from yolomg.cli import options
from yolomg.cli.help_pages import examples


@click.command(epilog=examples("yolomg runs --by ap_centre"))
@click.argument("folders", type=options.PATH, nargs=-1, metavar="[DIR]...")
@click.option("--by", default="ap50", metavar="SCORE", help="Rank by ap50 (the default), ap_centre or ap50_95.")
def runs(folders: tuple[Path, ...], by: str) -> None:
    """List training runs, best first, with the settings in which they differ.

    DIR is a run, a sweep or any folder that holds runs. Default: runs/. The scores are those of validation.
    """
    from yolomg.core.console import say
    from yolomg.core.runs import SCORES, as_setting, differing, runs
    from yolomg.core.tables import Page, Table

    if not (rows := runs(*folders, by=by.lower())):
        raise click.ClickException("There are no runs there. Start one with `yolomg train`.")
    notes = [row.pop("problem") for row in rows if "problem" in row]
    validations = {(row["trained_on"], row["validated_frames"]) for row in rows if row.get("validated_frames")}
    if len(validations) > len(dict(validations)):
        notes.append("Scores from different frames cannot rank runs. `yolomg compare` scores them all on the same.")
    titles = {"run": "Run", "state": "State"} | {key: f"Val {SCORES[key]}" for key in (by.lower(), "ap50", "ap_centre")}
    titles |= {"validated_frames": "Frames", "training_minutes": "Minutes"}
    settings = [key for key in differing(rows) if key not in {*titles, *SCORES, "training_epochs"}]
    for row in rows:
        row |= {key: as_setting(row[key]) for key in settings if key in row}
        if minutes := row.get("training_minutes"):
            row["training_minutes"] = f"{minutes:.1f}"
    cells = [[row.get(key) for key in (*titles, *settings)] for row in rows]
    say(str(Page([Table([*titles.values(), *settings], cells), "\n".join(notes)])))
