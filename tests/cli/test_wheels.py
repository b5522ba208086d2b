"""`make wheels` gathers what a node lacks. pip really fetches them here, from a folder of empty wheels."""

import runpy
from pathlib import Path
from zipfile import ZipFile

from factories import ROOT
from packaging.markers import default_environment


def write_wheel(folder, name, version, *needs, tag="py3-none-any"):
    folder.mkdir(exist_ok=True)
    with ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        lines = [
            "Metadata-Version: 2.1",
            f"Name: {name}",
            f"Version: {version}",
            *map("Requires-Dist: {}".format, needs),
        ]
        wheel.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(lines))
        wheel.writestr(f"{name}-{version}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}")


def test_only_what_the_node_lacks_or_has_too_old_is_fetched_and_for_its_own_python(monkeypatch, tmp_path):
    write_wheel(index := Path("index"), "lacking", "1.0", "aged>=2", "present")
    write_wheel(index, "aged", "2.0", tag="cp313-cp313-manylinux_2_24_aarch64")
    write_wheel(index, "aged", "3.0", tag="cp311-cp311-manylinux_2_24_x86_64")
    needs = ["aged", "lacking", "opencv-contrib-python-headless>=4", "unwanted", "past; python_version < '3.13'"]
    gather = runpy.run_path(ROOT / "scripts/wheels.py")["gather"]
    pip, scratch = gather.__globals__["pip"], Path("scratch")

    def pip_with_a_made_up_yolomg(command, *arguments):
        return write_wheel(scratch, "yolomg", "1.0", *needs) if command == "wheel" else pip(command, *arguments)

    monkeypatch.setitem(gather.__globals__, "pip", pip_with_a_made_up_yolomg)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / index))
    machine = {"python_version": "3.13", "python_full_version": "3.13.1", "platform_machine": "aarch64"}
    has = {"Aged": "1.0", "present": "1.0", "opencv_python": "5.0"}
    installed = [{"metadata": {"name": name, "version": version}} for name, version in has.items()]
    wheels = gather({"environment": default_environment() | machine, "installed": installed}, {"unwanted"}, scratch)
    assert [wheel.name.split("-")[:2] for wheel in wheels] == [["yolomg", "1.0"], ["lacking", "1.0"], ["aged", "2.0"]]
