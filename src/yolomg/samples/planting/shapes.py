"""Builds the things that are planted, each from a few solid parts of random proportions."""

import numpy as np

from yolomg.samples.draws import any_direction, log_uniform
from yolomg.samples.planting.sprites import Part

RING = np.array([[np.cos(angle), np.sin(angle), 0] for angle in np.linspace(0, 2 * np.pi, 10, endpoint=False)])
CUBE = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
UP = np.array([0, 0, 1])
SHADOW = np.zeros(3)
PAINT, TRIM, GREY = np.diag([255.0, 255, 1])
"""These take the place of red, green and blue, so that a picture can be coloured later. `GREY` is one grey level."""


def shaded(rng: np.random.Generator, paint: np.ndarray) -> np.ndarray:
    """Shades a colour at random, since each part faces the light in its own way."""
    return paint * (0.78 + 0.18 * rng.random()) + 10 * rng.random() * GREY


def rotors(rng: np.random.Generator, hubs: np.ndarray, paint: np.ndarray) -> list[Part]:
    """Builds rotors that are ringed by guards, blurred to discs, frozen by a fast shutter, or too faint to see."""
    reach, style = rng.uniform(0.35, 0.65) * min(4.5 / len(hubs), 1), rng.random()
    if style > 0.88:
        rims, girth = [hub + 1.15 * reach * RING for hub in hubs], rng.uniform(0.02, 0.1)
        return [Part([rim[i - 1], rim[i]], girth, paint) for rim in rims for i in range(len(RING))]
    if style < 0.4:
        opacity = rng.uniform(0.15, 0.7)
        return [Part(hub + reach * RING, 0.012, paint, opacity) for hub in hubs]
    blades = reach * RING[rng.integers(len(RING), size=len(hubs))] if style < 0.75 else ()
    return [Part([hub - blade, hub + blade], 0.028, paint) for hub, blade in zip(hubs, blades, strict=False)]


def multirotor(rng: np.random.Generator) -> list[Part]:
    """Builds anything from a bare racing frame to a stout camera drone on skids. Its arms are about 1 long."""
    arms = (4, 4, 4, 4, 4, 4, 6, 6, 8, 3)[rng.integers(10)]
    angles, stout = (np.arange(arms) + 0.5) * 2 * np.pi / arms, rng.random() ** 1.4
    tips = np.column_stack(
        [np.cos(angles) * rng.uniform(0.8, 1.15), np.sin(angles), np.full(arms, rng.uniform(0, 0.15))]
    )
    thickness, motor = 0.03 + 0.12 * stout * rng.uniform(0.6, 1), rng.uniform(0.08, 0.22)
    body = rng.uniform([0.1, 0.05, 0.02], [0.42, 0.2, 0.14])
    parts = [Part(CUBE * body, 0.08 + 0.13 * stout, shaded(rng, PAINT))]
    front, motors = (TRIM if rng.random() < share else PAINT for share in (0.2, 0.45))
    for tip in tips:
        parts.append(Part([0.15 * tip, tip], thickness, shaded(rng, front if tip[0] > 0 else PAINT)))
        parts.append(Part([tip, tip + motor * UP], 0.055 + thickness / 3, motors))
    parts += rotors(rng, tips + motor * UP, motors)

    gear, drop = rng.random(), rng.uniform(0.45, 0.9)
    if gear < 0.45:  # Skids.
        foot, leg = rng.uniform([0.2, 0.3], [0.45, 0.6]), rng.uniform(0.025, 0.07)
        for side in (-1, 1):
            feet = [[end * foot[0], side * foot[1], -drop] for end in (-1, 1)]
            parts += [Part([[0.6 * x, 0.6 * y, 0], [x, y, z]], leg, shaded(rng, PAINT)) for x, y, z in feet]
            parts.append(Part(feet, leg, PAINT))
    elif gear < 0.7:  # A foot under each motor.
        parts += [Part([tip, tip - drop / 2.2 * UP], 0.04, PAINT) for tip in tips]
    if rng.random() < 0.6:  # A camera or a battery.
        load = [[rng.uniform(-0.1, 0.3), 0, -0.2], [rng.uniform(0, 0.3), 0, -rng.uniform(0.25, 0.5)]]
        parts.append(Part(load, rng.uniform(0.09, 0.2), shaded(rng, TRIM if rng.random() < 0.5 else PAINT)))
    if rng.random() < 0.2:  # A satellite receiver on a mast.
        top = [-0.15, 0, rng.uniform(0.4, 0.8)]
        parts += [Part([[-0.15, 0, 0], top], 0.02, PAINT), Part([top, top], 0.09, PAINT)]
    return parts


def wing(root: float, chord: float, span: float, sweep: float, taper: float, rise: float) -> list[list[float]]:
    """Returns the corners of one wing, whose leading edge meets the fuselage at `root`."""
    return [[root, 0, 0], [root - chord, 0, 0], [root - sweep, span, rise], [root - sweep - taper * chord, span, rise]]


def fixed_wing(rng: np.random.Generator) -> list[Part]:
    """Builds a flying wing, or an aeroplane with a tail. Its span is 2."""
    girth, tail = rng.uniform(0.06, 0.14), -rng.uniform(0.6, 1)
    if rng.random() < 0.45:
        chord, sweep = rng.uniform(0.5, 0.95), rng.uniform(0.4, 0.9)
        plates = [wing(0.4, chord, side, sweep, 0.35, 0) for side in (-1, 1)]
        plates += [[[0.4 - sweep, side, 0], [0.15 - sweep, side, 0], [0.1 - sweep, side, 0.22]] for side in (-1, 1)]
        parts = [Part([[0.42, 0, 0], [0.45 - chord, 0, 0]], girth, shaded(rng, TRIM if rng.random() < 0.4 else PAINT))]
    else:
        chord, sweep, rise = rng.uniform([0.2, 0, 0], [0.4, 0.2, 0.12])
        plates = [wing(0.15, chord, side, sweep, 0.75, rise) for side in (-1, 1)]
        plates += [wing(tail + 0.2, 0.2, 0.33 * side, 0.05, 0.7, 0) for side in (-1, 1)]
        plates.append([[tail + 0.25, 0, 0], [tail, 0, 0], [tail, 0, 0.3]])
        parts = [Part([[0.45, 0, 0], [-0.2, 0, 0]], girth, shaded(rng, PAINT))]
        parts.append(Part([[0, 0, 0], [tail, 0, 0]], girth / 2, shaded(rng, TRIM if rng.random() < 0.3 else PAINT)))
    return parts + [Part(plate, 0.025, shaded(rng, PAINT)) for plate in plates]


def bird(build: np.ndarray, beat: float) -> list[Part]:
    """Builds a bird at the phase `beat` of a wingbeat. `build` holds three proportions, each from 0 to 1."""
    chord, sweep, plump = 0.22 + 0.25 * build[0], 0.1 + 0.4 * build[1], 0.09 + 0.07 * build[2]
    inner, outer = 0.2 + 0.8 * np.sin(beat), -0.15 + 1.1 * np.sin(beat - 0.7)
    parts = [Part([[0.15, 0, 0], [-0.15, 0, 0]], plump, PAINT), Part([[0.2, 0, 0], [0.38, 0, 0.03]], plump / 2, PAINT)]
    parts.append(Part([[-0.1, 0, 0], [-0.55, -0.09, 0], [-0.55, 0.09, 0]], 0.025, PAINT))
    for side in (-1, 1):
        wrist = np.array([0.24, 0.45 * side * np.cos(inner), 0.45 * np.sin(inner)])
        tip = wrist + np.array([-sweep, 0.6 * side * np.cos(outer), 0.6 * np.sin(outer)])
        behind = wrist - [chord, 0, 0]
        parts.append(Part([[0.15, 0, 0], [0.15 - chord, 0, 0], wrist, behind], 0.02, 0.9 * PAINT))
        parts.append(Part([wrist, behind, tip], 0.015, 0.8 * PAINT))
    return parts


def cast_shadow(rng: np.random.Generator, points: np.ndarray, radius: float) -> Part:
    on_ground = points * [1, 1, 0] + points[:, 2:] * [*rng.normal(0, 0.8, 2), 0]
    return Part(on_ground, radius, SHADOW, rng.uniform(0.1, 0.8))


def vehicle(rng: np.random.Generator) -> list[Part]:
    body = (CUBE + UP) * [rng.uniform(0.8, 1.2 if rng.random() < 0.8 else 2.2), 0.38, rng.uniform(0.15, 0.3)]
    cabin = CUBE * [rng.uniform(0.4, 0.7), 0.33, 0.1] + [-0.1, 0, body[:, 2].max() + 0.12]
    roof = cabin[1::2] * [0.7, 0.95, 1.1]
    parts = [Part(body, 0.07, PAINT), Part(cabin, 0.02, rng.uniform(15, 80) * GREY), Part(roof, 0.03, PAINT)]
    return [*parts, cast_shadow(rng, np.vstack([body, roof]), 0.07)]


def person(rng: np.random.Generator) -> list[Part]:
    """Builds a person on foot, or on a bicycle or scooter."""
    stride, skin = rng.uniform(0, 0.4), rng.uniform(25, 160) * GREY
    parts = [Part([[0, 0, 0.95], [0, 0, 1.35]], 0.2, PAINT), Part([[0, 0, 1.68], [0, 0, 1.7]], 0.12, skin)]
    for side in (-1, 1):
        parts.append(Part([[0, 0.1 * side, 0.9], [side * stride, 0.1 * side, 0]], 0.09, TRIM))
        parts.append(Part([[0, 0.25 * side, 1.4], [-side * stride, 0.3 * side, 0.9]], 0.06, shaded(rng, PAINT)))
    if rng.random() < 0.5:
        parts.append(Part([[-0.7, 0, 0.3], [0.7, 0, 0.3], [0.5, 0, 0.8]], rng.uniform(0.05, 0.22), shaded(rng, TRIM)))
    return [*parts, cast_shadow(rng, np.array([[0, 0, 0], [0, 0, 1.6]]), 0.2)]


def walker(stride: float, paints: np.ndarray, sun: np.ndarray, darkness: float) -> list[Part]:
    """Builds a person in mid-stride, with every limb's shadow. `sun` is how far a metre of height throws a shadow."""
    shirt, trousers, skin = paints
    parts = [Part([[0, 0, 0.95], [0, 0, 1.35]], 0.17, shirt), Part([[0, 0, 1.66], [0, 0, 1.7]], 0.11, skin)]
    for side in (-1, 1):
        knee, elbow = [0.1 + 0.6 * side * stride, 0.1 * side, 0.5], [-0.5 * side * stride, 0.28 * side, 1.1]
        parts += [Part([[0, 0.1 * side, 0.9], knee], 0.08, trousers), Part([[0, 0.22 * side, 1.4], elbow], 0.06, shirt)]
        parts.append(Part([knee, [side * stride, 0.1 * side, 0]], 0.06, trousers))
        parts.append(Part([elbow, [0.15 - side * stride, 0.28 * side, 0.9]], 0.045, skin))
    flattened = np.array([[1, 0, 0], [0, 1, 0], [*sun, 0]])
    return parts + [Part(np.array(part.points) @ flattened, part.radius, SHADOW, darkness) for part in parts]


def any_walker(rng: np.random.Generator) -> list[Part]:
    """Builds a person at any point of a stride, under a sun that may stand anywhere."""
    sun = np.array(any_direction(rng, log_uniform(rng, 0.4, 2.2)))
    return walker(rng.uniform(-0.5, 0.5), np.array([PAINT, TRIM, 120 * GREY]), sun, rng.uniform(0.5, 0.95))


def building(rng: np.random.Generator) -> list[Part]:
    """Builds a block with bands of windows or balconies."""
    half, floors = rng.uniform([0.4, 0.3, 0.3], [1, 0.6, 0.9]), int(rng.integers(2, 7))
    storey = half * [1, 1, 0.5 / floors]
    levels = enumerate(np.linspace(-half[2], half[2], 2 * floors + 1))
    return [Part(CUBE * storey + height * UP, 0, TRIM if i % 2 else PAINT) for i, height in levels]


def slab(rng: np.random.Generator) -> list[Part]:
    return [Part(rng.normal(0, [0.5, 0.4, 0.1], (4, 3)), rng.uniform(0.05, 0.3), PAINT)]


def lump(rng: np.random.Generator) -> list[Part]:
    """Builds a shapeless thing, such as a bush or a rock, which teaches that being pasted in makes no target."""
    return [
        Part(rng.normal(0, 0.25, 3) + rng.normal(0, 0.3, (4, 3)), rng.uniform(0, 0.2), shaded(rng, colour))
        for colour in (PAINT, TRIM, PAINT)[: rng.integers(1, 4)]
    ]
