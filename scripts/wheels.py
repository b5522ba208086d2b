"""Gathers the wheels that a node without internet lacks to run yolomg.

NODE is the file that `python -m pip inspect > node.json` wrote on that node, which must run Linux.
"""

import argparse
import json
import subprocess
import sys
from email import message_from_bytes
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

CHECKOUT = Path(__file__).resolve().parents[1]
GLIBC_MINORS = range(5, 29)
"""PyTorch's own wheels need glibc 2.28, so a node that runs them takes a wheel for any of these."""


def library_name(name: str) -> str:
    """Returns one name for all of OpenCV's builds, since each gives the module `cv2` and two would clash."""
    return "opencv" if (name := canonicalize_name(name)).startswith("opencv-") else name


def pip(*arguments: object) -> None:
    if subprocess.call([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)]):
        sys.exit(f"pip could not {arguments[0]} {arguments[-1]}. If the node can do without it, name it in WITHOUT.")


def download(requirement: str, environment: dict[str, str], folder: Path) -> Path:
    """Fetches the node's wheel of one library, in the pinned version if there is one, without what it needs."""
    systems = ["manylinux1", "manylinux2010", "manylinux2014", *(f"manylinux_2_{minor}" for minor in GLIBC_MINORS)]
    pip(
        *("download", "--no-deps", "--only-binary=:all:", "--dest", folder),
        *("--constraint", CHECKOUT / "constraints.txt", "--python-version", environment["python_full_version"]),
        *(f"--platform={system}_{environment['platform_machine']}" for system in systems),
        requirement,
    )
    return max(folder.iterdir(), key=lambda wheel: wheel.stat().st_mtime_ns)


def requirements_of(wheel: Path, extras: set[str], environment: dict[str, str]) -> list[Requirement]:
    """Returns what the wheel needs on the node, with these of its extras."""
    with ZipFile(wheel) as archive:
        name = min((name for name in archive.namelist() if name.endswith(".dist-info/METADATA")), key=len)
        listed = map(Requirement, message_from_bytes(archive.read(name)).get_all("Requires-Dist", []))
    settings = [environment | {"extra": extra} for extra in ("", *extras)]
    return [one for one in listed if not one.marker or any(map(one.marker.evaluate, settings))]


def gather(node: dict[str, Any], without: set[str], scratch: Path) -> list[Path]:
    """Returns yolomg's wheel, and one for each library that it needs and the node lacks or has in an unfit version."""
    environment = node["environment"]
    versions = {library_name(one["metadata"]["name"]): one["metadata"]["version"] for one in node["installed"]}
    pip("wheel", "--no-deps", "--wheel-dir", scratch, CHECKOUT)
    wheels, ranges = {"yolomg": next(scratch.iterdir())}, dict[str, SpecifierSet]()
    waiting = requirements_of(wheels["yolomg"], {"onnx"}, environment)
    while waiting:
        name = library_name((needed := waiting.pop(0)).name)
        ranges[name] = needed.specifier & ranges.get(name, "")
        if name not in without and not (name in versions and ranges[name].contains(versions[name], prereleases=True)):
            wheels[name] = download(f"{needed.name}{ranges[name]}", environment, scratch)
            versions[name] = str(parse_wheel_filename(wheels[name].name)[1])
            waiting += requirements_of(wheels[name], needed.extras, environment)
    return list(wheels.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("node", type=Path, metavar="NODE")
    parser.add_argument("--out", type=Path, default=Path("dist/wheels"), help="The wheels in this folder are replaced.")
    parser.add_argument("--without", action="append", default=[], metavar="NAME", help="Leave this library out.")
    options = parser.parse_args()
    try:
        system = (node := json.loads(options.node.read_bytes()))["environment"]["sys_platform"]
    except (OSError, ValueError, LookupError, TypeError):
        sys.exit(f"{options.node}: expected the file that `python -m pip inspect > node.json` writes on the node.")
    if system != "linux":
        sys.exit(f"{options.node}: the node runs {system}, and only wheels for Linux can be gathered.")
    with TemporaryDirectory() as scratch:
        wheels = gather(node, set(map(library_name, options.without)), Path(scratch))
        options.out.mkdir(parents=True, exist_ok=True)
        for earlier in options.out.glob("*.whl"):  # Two versions of one library would stop the install.
            earlier.unlink()
        size = sum((options.out / wheel.name).write_bytes(wheel.read_bytes()) for wheel in wheels)
    print(f"{len(wheels)} wheel(s), {size / 1e6:.0f} MB. Copy {options.out} to the node, and run this there:")
    print(f"    python -m pip install --no-index --no-deps {options.out}/*.whl")


if __name__ == "__main__":
    main()
