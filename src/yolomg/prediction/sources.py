"""Pairs the frames of a pipe, a camera or a URL with their maps."""

from collections.abc import Generator
from typing import TYPE_CHECKING

from yolomg.motion.alignment import Status
from yolomg.motion.pairs import Pair, Pairing, Stopwatch, ahead
from yolomg.motion.recipe import MotionRecipe

if TYPE_CHECKING:
    from yolomg.video.live.receiver import Receiver


def after_a_cut(pair: Pair) -> Pair:
    """Anything may have happened while the connection was lost, so no track goes on."""
    status = pair.alignment.status.copy()
    status[0] = Status.FAILED
    return pair._replace(alignment=pair.alignment._replace(status=status))


def paired_turns(
    receiver: "Receiver", recipe: MotionRecipe, scale: float, stopwatch: Stopwatch
) -> Generator[Pair, None, None]:
    """A skipped frame still serves as a neighbour. No map spans two connections."""
    pairing, connection, given = Pairing(recipe, scale, stopwatch), None, set[int]()
    for turn in receiver.turns():
        is_after_loss = connection not in (None, turn.connection)
        if is_after_loss:
            pairing = Pairing(recipe, scale, stopwatch)
        with stopwatch.timing("converting"):
            new = {number: picture() for number, picture in turn.frames.items() if number not in given}
        given = {number for number in (*given, *new) if number > turn.number - recipe.step}
        connection = turn.connection
        pair = pairing.pair_of(turn.number, new)
        yield after_a_cut(pair) if is_after_loss else pair


def feed_pairs(
    receiver: "Receiver", recipe: MotionRecipe, scale: float, stopwatch: Stopwatch
) -> Generator[Pair, None, None]:
    """One is made ahead, and no more: each would add to the age of every result."""
    return ahead(paired_turns(receiver, recipe, scale, stopwatch), 1, receiver.close)
