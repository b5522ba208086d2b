from pathlib import Path

from factories import contents, start


def test_three_racing_builders_all_succeed_with_the_same_result(dataset, clean, store):
    builders = [start("motionmaps", dataset, "--cache", "cache", "--jobs", 1, "--format", store) for _ in range(3)]
    outputs = [builder.communicate(timeout=120)[0] for builder in builders]
    assert [builder.returncode for builder in builders] == [0, 0, 0], outputs
    assert all("3 video(s), 94 frames" in output for output in outputs)
    assert contents(Path("cache")) == contents(clean)
