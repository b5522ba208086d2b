"""Transfers beside `rclone copy`, on an S3 server of this machine: python benchmarks/staging.py CACHE"""

import argparse
import os
import resource
import secrets
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

from measuring import command, in_turn, seconds, spread, times

from yolomg.core.console import say

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import s3_server


def rclone(source: object, destination: object) -> float:
    """Returns the seconds that `rclone copy` takes, with as many transfers at once as yolomg makes."""
    words = ["rclone", "copy", "--transfers", "16", "--quiet", str(source), str(destination)]
    return seconds(partial(subprocess.check_call, words), perf_counter)


def noting_cpu(move, noted: list[float]) -> float:
    """Returns what `move` does, and adds the CPU seconds of the processes that it ran to `noted`."""
    os.sync()  # Or else one client would wait for the disk to take what the other has left in memory.
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    taken = move()
    noted.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path, help="With one set of maps. Its .transfers.json is replaced.")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, s3_server(server := Path(scratch)) as environment:
        remote = {"TYPE": "s3", "PROVIDER": "Other", "ENV_AUTH": "true", "ENDPOINT": environment["AWS_ENDPOINT_URL"]}
        os.environ.update(environment | {f"RCLONE_CONFIG_HERE_{key}": value for key, value in remote.items()})
        os.environ.pop("AWS_CA_BUNDLE", None)
        subprocess.check_call(["rclone", "mkdir", "--quiet", "here:lab"])
        node, places = server / ".node", {}
        movers = {"yolomg": lambda *ends: command("cache", "stage", *ends)[0], "rclone": rclone}

        def up(name: str) -> float:
            """Times an upload to a new place each time, since `rclone purge` leaves files behind on this server."""
            for earlier in server.glob(f"lab/{name}-*"):
                shutil.rmtree(earlier)
            places[name] = f"{'s3://' if name == 'yolomg' else 'here:'}lab/{name}-{secrets.token_hex(4)}"
            (options.cache / ".transfers.json").unlink(missing_ok=True)
            return movers[name](options.cache, places[name])

        def down(name: str) -> float:
            shutil.rmtree(node / name, ignore_errors=True)
            return again(name)

        def again(name: str) -> float:
            return movers[name](places[name], node / name)

        for title, move, target in (("Publishing", up, 1.5), ("Staging", down, 1.2), ("Staging again", again, 1.5)):
            cpu = {name: [] for name in movers}
            contenders = {name: partial(noting_cpu, partial(move, name), cpu[name]) for name in movers}
            taken = in_turn(f"{title}, seconds", contenders, options.rounds)
            say(f"{title}: {times(*taken.values())} rclone's time (target: {target}).")
            say(f"The clients' CPU seconds: {' and '.join(map(spread, cpu.values()))}, or {times(*cpu.values())}.")
        say(
            "Files staged: "
            + ", ".join(f"{name} {sum(len(files) for *_, files in os.walk(node / name)):,}" for name in movers)
        )


if __name__ == "__main__":
    main()
