"""The page's server. Every address names a track or a video of these results, and never a file."""

from collections.abc import Callable
from threading import Lock, Semaphore
from typing import Any

import numpy as np
from flask import Flask, Response, abort, jsonify, render_template, request
from pydantic import BaseModel, ConfigDict, Field

from yolomg.core.engines import available_cores
from yolomg.results.review import Edit, Review
from yolomg.results.verdicts import Footage, Verdict, new_id
from yolomg.review import edits
from yolomg.review.board import Board
from yolomg.review.following import followed
from yolomg.review.guard import guard
from yolomg.review.neighbours import Neighbours
from yolomg.review.pictures import FrameServer, kept_loop, loop_file
from yolomg.review.trajectories import added_track

BY = "page"
BLOCK_FRAMES = 300
"""The page, in static/viewer.js, asks for the boxes of this many frames at once."""


class Asked(BaseModel):
    """An edit as the page sends it. Each action reads the fields that it needs."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: str = Field(default_factory=new_id, pattern="^[0-9a-f]{12}$", description="The page chooses it for the edit.")
    ids: list[str] = Field([], description="The tracks to change.")
    seen: dict[str, str] = Field({}, description="The version of each track that the person was looking at.")
    verdict: Verdict | None = None
    event: str = Field("", description="The edit to undo.")
    video: str = ""
    frame: int = 0
    box: tuple[float, float, float, float] = Field((0, 0, 0, 0), description="A click's box has no area.")

    @property
    def edit(self) -> Edit:
        return Edit(BY, self.seen, self.id)


ACTIONS: dict[str, Callable[[Review, Asked], object]] = {
    "judge": lambda review, asked: review.judge(asked.ids, asked.verdict, asked.edit),
    "split": lambda review, asked: edits.split(review, asked.ids[0], asked.frame, asked.edit),
    "join": lambda review, asked: edits.join(review, asked.ids, asked.edit),
    "remove": lambda review, asked: edits.remove(review, asked.ids, asked.edit),
    "correct": lambda review, asked: edits.correct(review, asked.ids[0], asked.frame, np.array(asked.box), asked.edit),
}


def review_app(review: Review, token: str) -> Flask:
    app, lock, frames, board = Flask(__name__, template_folder="static"), Lock(), FrameServer(), Board(review)
    cutters, followers = Semaphore(available_cores()), Lock()
    guard(app, token)

    def footage_of(key: str) -> Footage:
        return review.videos().get(key) or abort(404, "These results have no such video.")

    def saved(asked: Asked, change: Callable[[], object]) -> Response:
        """Makes an edit, unless it has been sent before, and answers with each card that differs afterwards.

        The versions tell the page whether it has missed a change that was made elsewhere.
        """
        with lock:
            board.refresh()
            before, cards = board.version, board.cards_of(board.grouped)
            if asked.id not in review.log.changes:
                change()
            board.refresh()
            now = board.cards_of(board.grouped)
            differing = {id: now.get(id) for id in cards | now if now.get(id) != cards.get(id)}
            return jsonify(before=before, version=board.version, cards=differing, reviewed=board.reviewed())

    @app.get("/")
    def page() -> str:
        return render_template("index.html", token=token)

    @app.get("/board")
    def whole_board() -> Any:
        with lock:
            board.refresh()
            return {} if request.args.get("known") == board.version else jsonify(board.whole())

    @app.get("/boxes/<video>/<int:block>")
    def boxes(video: str, block: int) -> Any:
        with lock:
            board.refresh()
            return board.boxes_in(video, range(block * BLOCK_FRAMES, (block + 1) * BLOCK_FRAMES))

    @app.get("/loop/<id>")
    def loop(id: str) -> Response:
        with lock:
            track = review.track(id)
            footage, kept = footage_of(track.video), loop_file(review.folder, track)
        if kept.is_file():
            return Response(kept.read_bytes(), mimetype="image/jpeg")
        with cutters:
            return Response(kept_loop(kept, track, footage, review.recording(track.video)), mimetype="image/jpeg")

    @app.get("/frame/<video>/<int:number>")
    def frame(video: str, number: int) -> Response:
        if number >= (footage := footage_of(video)).frames:
            abort(404, "That video has no such frame.")
        return Response(frames.get(review.recording(video), number, footage.frames), mimetype="image/jpeg")

    @app.post(f"/<any({', '.join(ACTIONS)}):action>")
    def act(action: str) -> Response:
        asked = Asked.model_validate(request.get_json())
        if not asked.ids:
            abort(400, "Name a track.")
        return saved(asked, lambda: ACTIONS[action](review, asked))

    @app.post("/undo")
    def undo() -> Response:
        asked = Asked.model_validate(request.get_json())
        return saved(asked, lambda: review.undo(asked.event, asked.edit))

    @app.post("/follow")
    def follow() -> Response:
        asked = Asked.model_validate(request.get_json())
        with lock:
            board.refresh()
            footage, neighbours = footage_of(asked.video), Neighbours(review, asked.video)
        with followers:
            path = followed(review.recording(asked.video), footage, asked.frame, np.array(asked.box), neighbours.at)
        return saved(asked, lambda: edits.add(review, added_track(path, asked.video), asked.frame, asked.edit))

    return app
