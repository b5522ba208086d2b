"""Makes the actors, which are the things planted into a short scene, with their looks and places in every frame."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from yolomg.core.arrays import Rgb
from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.samples.draws import Point, any_direction, index_below, log_uniform, uniform, weighted_index
from yolomg.samples.planting import bank, screen, shapes, weather
from yolomg.samples.planting.roads import Road
from yolomg.samples.planting.scene import Scene, Spot
from yolomg.samples.planting.sprites import Sprite, blurred, faded, render, view
from yolomg.samples.visibility import PLAIN_CLUTTER

FRAMES, FPS, SIDE = 60, 30, 288
"""A scene has this many frames, this frame rate, and a square picture of this side."""
TIMES = np.arange(FRAMES)[:, None] - FRAMES // 2
WING_SHARE, TURNING_SHARE, HOVER_SHARE, FOLLOWED_SHARE = 0.35, 0.6, 0.22, 0.2
"""These shares of the drones have fixed wings, turn or tumble, hover, and are followed by the camera."""
SPECK_SHARE, FAINT_SHARE = 0.15, 0.25
"""This share of the drones is mere specks, and this share of all things is faint."""
GLIDE_SHARE, LEAST_GLIDER_PX = 0.3, 16
"""This share of the birds glides, unless they are smaller than this and so could not be told from drones."""
LEAST_SHAPE_PX = 22
"""A smaller thing on the ground could not be told from a drone by its shape, and so is planted only among clutter."""


class Actor(NamedTuple):
    verdict: int
    side: float
    sprites: list[Sprite]
    """The sprites are shown in turn, one in each frame."""
    centres: np.ndarray
    """The (FRAMES, 2) centres say where the actor is in the picture."""


class MovingScene(Scene):
    """Places actors by a scene's middle frame. `ground` says how far the ground has slid in each frame."""

    def __init__(self, frame: Rgb, ground: np.ndarray, thermal: bool, rng: Generator) -> None:
        super().__init__(frame, np.empty((0, 4), np.float32), {}, 1, thermal, rng)
        self.ground = ground

    def dressed(self, template: bank.Template, spot: Spot, velocity: Point = (0, 0)) -> list[Sprite]:
        """Returns every pose of a template, painted, blurred and faded in the same way whatever kind of thing it is."""
        rng, least, is_faint = self.rng, spot.least_contrast, self.rng.random() < FAINT_SHARE
        least, strength = (uniform(rng, 0.45, 1.2) * least, 0.0) if is_faint else (least, uniform(rng, 0.55, 1.7))
        softness = min(self.softness * max(spot.side / 20, 1.8) ** rng.random(), spot.side / 5)
        streak = self.shutter * velocity[0], self.shutter * velocity[1]
        painted = self.painted(template, spot, self.paints(spot), range(len(template.poses)))
        return faded([blurred(sprite, softness, streak) for sprite in painted], spot.level, strength, least)

    def flight(self, spot: Spot, velocity: Point | np.ndarray, swerve: float) -> np.ndarray:
        """Returns a path over the ground at `velocity` px a frame, from which it strays by about `swerve`."""
        way = np.cumsum(velocity + wandering(self.rng, swerve, log_uniform(self.rng, 4, 30)), 0)
        return spot.centre + way - way[FRAMES // 2] + self.ground


def wandering(rng: Generator, deviation: float, memory: float, axes: int = 2) -> np.ndarray:
    """Returns (FRAMES, axes) random numbers with that deviation, which change over about `memory` frames."""
    kept = math.exp(-1 / memory)
    kicks = rng.normal(0, deviation * math.sqrt(1 - kept**2), (2 * FRAMES, axes))
    return np.asarray(lfilter([1], [1, -kept], kicks, axis=0)[FRAMES:])


def attitudes(rng: Generator) -> list[np.ndarray]:
    """Returns the rotation in each frame of something that yaws, pitches and rolls, from slowly to tumbling."""
    turns = np.cumsum(wandering(rng, log_uniform(rng, 0.005, 0.12), 15, 3), 0)
    first = view(0, 0, 0).T @ bank.in_flight(rng)
    return [view(*turn) @ first for turn in turns - turns[FRAMES // 2]]


def drone(scene: MovingScene) -> Iterator[Actor]:
    rng = scene.rng
    side = log_uniform(rng, 3, 9) if rng.random() < SPECK_SHARE else bank.drone_side(rng) * uniform(rng, 1, 1.3)
    if not (spot := scene.free_spot(side)):
        return
    airframe = (shapes.fixed_wing if rng.random() < WING_SHARE else shapes.multirotor)(rng)
    turns = attitudes(rng) if rng.random() < TURNING_SHARE else [bank.in_flight(rng)]
    template = bank.Template(spot.side, [render(airframe, turn, spot.side) for turn in turns])
    speed = log_uniform(rng, 0.03, 0.3) if rng.random() < HOVER_SHARE else min(scene.speed(spot), 10)
    centres = scene.flight(spot, velocity := any_direction(rng, speed), speed * log_uniform(rng, 0.05, 0.8))
    if rng.random() < FOLLOWED_SHARE:
        centres = spot.centre + np.cumsum(wandering(rng, log_uniform(rng, 0.05, 1.5), 6), 0)
    yield Actor(DRONE, spot.side, scene.dressed(template, spot, velocity), centres)


def swarm(scene: MovingScene) -> Iterator[Actor]:
    """Yields small drones that keep one course, more or less closely."""
    rng = scene.rng
    side, speed, disorder = log_uniform(rng, 5, 18), log_uniform(rng, 0.2, 4), log_uniform(rng, 0.03, 1.5)
    airframe, course = shapes.multirotor(rng), np.multiply(any_direction(rng, speed), (1, 0.6))
    for spot in filter(None, (scene.free_spot(side) for _ in range(int(log_uniform(rng, 5, 25))))):
        template = bank.Template(side, [render(airframe, bank.in_flight(rng), side)])
        centres = scene.flight(spot, course + rng.normal(0, disorder * speed, 2), 0.1 * speed)
        yield Actor(DRONE, side, scene.dressed(template, spot), centres)


def bird(scene: MovingScene) -> Iterator[Actor]:
    rng = scene.rng
    if not (spot := scene.free_spot(log_uniform(rng, 6, 60))):
        return
    build, glides = rng.random(3), spot.side > LEAST_GLIDER_PX and rng.random() < GLIDE_SHARE
    beat_rates = log_uniform(rng, 0.45, 2.4) * (1 + wandering(rng, 0.1, 8, 1))
    phases = np.zeros(FRAMES) if glides else np.cumsum(beat_rates)
    poses = [render(shapes.bird(build, at), turn, spot.side) for at, turn in zip(phases, attitudes(rng), strict=True)]
    speed = min(scene.speed(spot), 6)
    centres = scene.flight(spot, velocity := any_direction(rng, speed), speed * log_uniform(rng, 0.05, 0.8))
    yield Actor(BIRD, spot.side, scene.dressed(bank.Template(spot.side, poses), spot, velocity), centres)


def on_the_ground(scene: MovingScene) -> Iterator[Actor]:
    rng = scene.rng
    make_template, _ = bank.STOCK[("vehicle", "person", "person", "lump")[index_below(rng, 4)]]
    template = make_template(rng)
    spot = scene.free_spot(template.side)
    if spot and spot.side >= (LEAST_SHAPE_PX if spot.clutter < 1.5 * PLAIN_CLUTTER else 10):
        moving_speed = log_uniform(rng, 0.15, 5)
        speed = moving_speed if rng.random() < 0.8 else 0
        centres = scene.flight(spot, any_direction(rng, speed), 0.05 * speed)
        yield Actor(NOTHING, spot.side, scene.dressed(template, spot), centres)


def traffic(scene: MovingScene, road: Road) -> Iterator[Actor]:
    """Yields cars that are seen from high above, and keep to their lanes at about one speed."""
    rng = scene.rng
    pace, models = road.car_px * log_uniform(rng, 0.04, 0.35), [bank.car(rng) for _ in range(3)]
    for number in range(int(log_uniform(rng, 3, 24))):
        if car := scene.car_on(road, models[number % len(models)]):
            sprite, spot, course = car
            velocity = pace * uniform(rng, 0.8, 1.25) * np.array(course)
            seen = blurred(sprite, scene.softness * uniform(rng, 1, 1.5), scene.shutter * velocity)
            yield Actor(NOTHING, spot.side, [seen], scene.flight(spot, velocity, 0.01 * pace))


def lamps(scene: MovingScene) -> Iterator[Actor]:
    """Yields drones at night, which show only lamps and perhaps a strobe, and street lamps, which stand still."""
    rng = scene.rng
    for spot in filter(None, (scene.free_spot(log_uniform(rng, 6, 50)) for _ in range(6))):
        sprite = blurred(weather.lamps(spot.side, rng), scene.softness, (0, 0))
        if rng.random() < 0.4:
            yield Actor(NOTHING, spot.side, [sprite], spot.centre + scene.ground)
            continue
        strobe = sprite.copy()
        cv2.circle(strobe, (len(sprite) // 2,) * 2, int(uniform(rng, 1, 6)), (255, 255, 255, 1), cv2.FILLED)
        sprites = [sprite] * int(log_uniform(rng, 8, 50)) + [strobe] * index_below(rng, 5)
        speed = min(scene.speed(spot), 8)
        yield Actor(DRONE, spot.side, sprites, scene.flight(spot, any_direction(rng, speed), 0.3 * speed))


def walkers(scene: MovingScene) -> Iterator[Actor]:
    """Yields people seen from above under one sun, whose long shadows look more like aircraft than they do."""
    rng = scene.rng
    side, elevation, sun = log_uniform(rng, 18, 90), uniform(rng, 0.4, 1.3), log_uniform(rng, 0.6, 2.2)
    bearing, darkness = uniform(rng, 0, 2 * math.pi), uniform(rng, 0.5, 0.9)
    for spot in filter(None, (scene.free_spot(side) for _ in range(3 + index_below(rng, 8)))):
        heading, paints = uniform(rng, 0, 2 * math.pi), np.array([shapes.PAINT, shapes.TRIM, 120 * shapes.GREY])
        shadow = sun * np.array([math.cos(bearing - heading), math.sin(bearing - heading)])
        strides = uniform(rng, 0.1, 0.5) * np.sin(np.linspace(0, 2 * math.pi, int(uniform(rng, 18, 34)), False))
        attitude, speed = view(heading, elevation, 0), side * log_uniform(rng, 0.01, 0.06)
        poses = [render(shapes.walker(stride, paints, shadow, darkness), attitude, side) for stride in strides]
        sprites = scene.painted(bank.Template(side, poses), spot, scene.paints(spot), range(len(poses)))
        centres = scene.flight(spot, speed * attitude[:2, 0], 0.1 * speed)
        yield Actor(NOTHING, side, [blurred(sprite, scene.softness, (0, 0)) for sprite in sprites], centres)


def speck(scene: MovingScene) -> Iterator[Actor]:
    """Yields a lamp or a stone, which is fixed to the ground among clutter, or dust, which is fixed to the picture."""
    rng, template = scene.rng, bank.speck(scene.rng)
    if not (spot := scene.free_spot(template.side)):
        return
    if not spot.shows_still:
        yield Actor(NOTHING, spot.side, scene.dressed(template, spot), spot.centre + scene.ground)
    else:
        dust = blurred(weather.disc(0.7 * spot.side, 0, uniform(rng, 0.15, 0.7)), uniform(rng, 0.7, 2.5), (0, 0))
        yield Actor(NOTHING, spot.side, [dust], spot.centre + 0 * TIMES)


def stuck_pixels(scene: MovingScene) -> Iterator[Actor]:
    """Yields a sensor's hot or dead pixels, which keep their places in the picture, and may blink."""
    rng = scene.rng
    level, lit_share = 255 if rng.random() < 0.75 else 0, uniform(rng, 0.5, 1.5)
    for _ in range(2 + index_below(rng, 10)):
        lit = blurred(weather.disc(uniform(rng, 1, 3.5), level, uniform(rng, 0.5, 1)), uniform(rng, 0.2, 0.8), (0, 0))
        sprites = [lit if chance < lit_share else 0 * lit for chance in rng.random(FRAMES)]
        yield Actor(NOTHING, 3, sprites, rng.uniform(0, SIDE, 2) + 0 * TIMES)


def display(scene: MovingScene) -> Iterator[Actor]:
    """Yields burnt-in text, reticles and small signs, and a horizon of dashes that rises and falls."""
    rng, shadow_px = scene.rng, index_below(scene.rng, 3)
    for draw in screen.text, screen.reticle, screen.sign, screen.sign, screen.sign:
        sprite = screen.with_a_shadow(draw(rng), shadow_px)
        if spot := scene.free_spot(min(sprite.shape[:2])):
            yield Actor(NOTHING, spot.side, [sprite], spot.centre + 0 * TIMES)
    dash, spacing = screen.with_a_shadow(screen.sign(rng, "-"), shadow_px), uniform(rng, 25, 70)
    heights = uniform(rng, 40, SIDE - 40) + np.cumsum(wandering(rng, log_uniform(rng, 0.3, 7), 10, 1))
    for x in np.arange(uniform(rng, 10, spacing), SIDE, spacing)[: index_below(rng, 7)]:
        yield Actor(NOTHING, dash.shape[1], [dash], np.column_stack([np.full(FRAMES, x), heights]).round())


def own_airframe(scene: MovingScene) -> Iterator[Actor]:
    """Yields legs that reach into the picture from its edges, and blades that are at another angle in each frame."""
    rng = scene.rng
    for inwards in rng.permutation(4)[: 2 + index_below(rng, 3)] * math.pi / 2:
        along, length = uniform(rng, -0.4, 0.4), uniform(rng, 50, 140)
        rotation = np.array([[math.cos(inwards), -math.sin(inwards)], [math.sin(inwards), math.cos(inwards)]])
        root = rotation @ (-0.5, along)
        bearings, looks = inwards + rng.uniform(-1, 1, 5 if rng.random() < 0.25 else 1), rng.integers(2**32)
        sprites = [screen.strut(np.random.default_rng(looks), length, bearing) for bearing in bearings]
        yield Actor(NOTHING, length, sprites, SIDE * (root + 0.5) + 0 * TIMES)


def precipitation(scene: MovingScene) -> Iterator[Actor]:
    """Yields snow, ash, seeds or sparks, which fall or are blown any way by one wind, the nearer the faster."""
    rng = scene.rng
    level = uniform(rng, 215, 255) if rng.random() < 0.75 else uniform(rng, 10, 110)
    slant = rng.normal(0, 0.5) if rng.random() < 0.5 else uniform(rng, -math.pi, math.pi)
    pace, largest = log_uniform(rng, 0.2, 2), log_uniform(rng, 4, 14)
    sway, shutter, has_shape = log_uniform(rng, 0.03, 0.3), uniform(rng, -0.7, 0.8), rng.random() < 0.25
    for _ in range(int(log_uniform(rng, 4, 40))):
        side = largest * uniform(rng, 0.35, 1)
        velocity = pace * side * np.array([math.sin(slant), math.cos(slant)])
        if has_shape:
            slab, palette = shapes.slab(rng), (level,) * 3
            template = bank.Template(
                side, [render(slab, view(turn, turn, 1), side) for turn in np.arange(8) * np.pi / 4]
            )
            poses = [template.painted(pose, side, palette, palette, mirrored=False) for pose in range(8)]
        else:
            poses = [weather.disc(side, level, uniform(rng, 0.5, 1), uniform(rng, 1, 1.4))]
        sprites = [blurred(pose, uniform(rng, 0.5, 1.3), velocity * max(shutter, 0)) for pose in poses]
        way = np.cumsum(velocity + wandering(rng, sway * pace * side, 6) * (1, 0.3), 0) + scene.ground
        yield Actor(NOTHING, side, sprites, (rng.uniform(0, SIDE, 2) + way) % (SIDE + 40) - 20)


def insects(scene: MovingScene) -> Iterator[Actor]:
    """Yields insects that dart about near the lens, out of focus and smeared along their way."""
    rng = scene.rng
    level = uniform(rng, 200, 255) if scene.levels.mean() < uniform(rng, 60, 160) else uniform(rng, 10, 70)
    for _ in range(1 + index_below(rng, 6)):
        side, softness, shutter = log_uniform(rng, 3, 12), log_uniform(rng, 0.7, 3), uniform(rng, 0, 0.6)
        kicks = wandering(rng, log_uniform(rng, 3, 16), log_uniform(rng, 1, 4))
        centres = rng.uniform(40, SIDE - 40, 2) + lfilter([1], [1, -0.88], kicks, axis=0) + scene.ground
        body = weather.disc(side, level, uniform(rng, 0.5, 1), uniform(rng, 1, 1.5))
        streaks = (shutter * np.gradient(centres, axis=0)).clip(-20, 20)
        yield Actor(NOTHING, side, [blurred(body, softness, streak) for streak in streaks], centres)


def drops(scene: MovingScene) -> Iterator[Actor]:
    """Yields drops of water that stay on the glass, or creep down it."""
    rng, softness = scene.rng, log_uniform(scene.rng, 0.6, 3)
    for spot in filter(None, (scene.free_spot(log_uniform(rng, 6, 45)) for _ in range(2 + index_below(rng, 9)))):
        speed, creeps = log_uniform(rng, 0.1, 3), rng.random() < 0.45
        creep = (speed if creeps else 0) * np.array([rng.normal(0, 0.15), 1])
        way = np.cumsum(creep * (1 + wandering(rng, 0.6, 6, 1)).clip(0), 0)
        sprite = blurred(weather.drop(spot.side, spot.level, rng), softness, (0, 0))
        yield Actor(NOTHING, spot.side, [sprite], spot.centre + way - way[FRAMES // 2])


def clouds(scene: MovingScene) -> Iterator[Actor]:
    """Yields wisps of cloud that drift with one wind. To a thermal camera they are warm."""
    rng = scene.rng
    wind = np.multiply(any_direction(rng, log_uniform(rng, 0.15, 3)), (1, 0.3))
    for spot in filter(None, (scene.free_spot(log_uniform(rng, 14, 80)) for _ in range(1 + index_below(rng, 5)))):
        is_pale = spot.level < 200 and (scene.thermal or rng.random() < 0.6)
        level = np.clip(spot.level + log_uniform(rng, 25, 130) * (1 if is_pale else -1), 0, 255)
        yield Actor(NOTHING, spot.side, weather.wisps(spot.side, level, FRAMES, rng), scene.flight(spot, wind, 0.03))


ActorMaker = Callable[[MovingScene], Iterator[Actor]]
MEAN_NUMBERS: dict[ActorMaker, float] = {drone: 3, bird: 1, on_the_ground: 0.8, speck: 0.7}
"""Every scene has this many of each on average."""
THEMES: dict[ActorMaker, float] = {
    swarm: 0.1,
    walkers: 0.13,
    own_airframe: 0.12,
    display: 0.15,
    stuck_pixels: 0.08,
    precipitation: 0.2,
    insects: 0.14,
    drops: 0.13,
    clouds: 0.15,
}
"""Every scene also has two of these, each drawn with these weights. By night, the first is lamps."""


def actors_on(scene: MovingScene, road: Road | None, by_night: bool) -> tuple[list[Actor], str]:
    """Returns the actors of one scene, from the farthest to the nearest, and the names of its themes."""
    rng = scene.rng
    makers = [maker for maker, mean in MEAN_NUMBERS.items() for _ in range(rng.poisson(mean))]
    first, second = ([*THEMES][weighted_index(rng, np.array([*THEMES.values()]))] for _ in range(2))
    themes = lamps if by_night else first, second
    cars = list(traffic(scene, road)) if road else []
    actors = cars + [actor for maker in (*makers, *themes) for actor in maker(scene)]
    return actors, " and ".join(theme.__name__ for theme in themes)
