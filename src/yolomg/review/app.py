"""The page's server. Every address needs the token, and names a track or a video of these results, never a file."""

import secrets
from threading import Lock, Semaphore
from typing import Any

import numpy as np
from flask import Flask, Response, abort, jsonify, render_template, request
from pydantic import BaseModel, ConfigDict, ValidationError
from werkzeug.exceptions import HTTPException

from yolomg.core.engines import available_cores
from yolomg.core.errors import InputError
from yolomg.results.review import Outdated, Review, track_of
from yolomg.results.verdicts import Event, Footage, Verdict
from yolomg.review.board import board_of, boxes_in, card_for_page
from yolomg.review.following import followed
from yolomg.review.pictures import Frames, kept_loop

BY = "page"
LOOPS = "review/.loops"
MOST_BYTES = 16 << 20
BLOCK_FRAMES = 300
"""static/viewer.js asks for the boxes of so many at once."""
POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Asked(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    ids: list[str] = []
    verdict: Verdict | None = None
    event: str | None = None
    video: str = ""
    frame: int = 0
    point: tuple[float, float] = (0, 0)


def guard(app: Flask, token: str) -> None:
    """There is no cookie, since a browser would send it to every other port of this machine too."""
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=MOST_BYTES)

    @app.before_request
    def require_token() -> None:
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "Open the whole address that `yolomg review` has printed, with its token.")
        if request.headers.get("Origin", "null") not in ("null", request.host_url.rstrip("/")):
            abort(403, "Only the review's own page may ask.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers["Cache-Control"] = "private, max-age=3600" if response.mimetype == "image/jpeg" else "no-store"
        return response

    @app.errorhandler(HTTPException)
    @app.errorhandler(InputError)
    @app.errorhandler(ValidationError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> Response:
        status = error.code if isinstance(error, HTTPException) else 409 if isinstance(error, Outdated) else 400
        return Response(getattr(error, "description", str(error)), status, mimetype="text/plain")


def review_app(review: Review, token: str) -> Flask:
    app, lock, frames = Flask(__name__, template_folder="static"), Lock(), Frames()
    cutters = Semaphore(available_cores())
    guard(app, token)

    def footage_of(key: str) -> Footage:
        return review.videos().get(key) or abort(404, "These results have no such video.")

    def changed(before: str, event: Event) -> Response:
        """With the versions, by which a page knows whether another has done something meanwhile."""
        cards = review.cards()
        now = {id: card_for_page(cards[id]) if id in cards else None for id in event.verdicts}
        return jsonify(event=event.id, before=before, version=review.version, cards=now)

    @app.get("/")
    def page() -> str:
        return render_template("index.html", token=token)

    @app.get("/board")
    def board() -> Any:
        with lock:
            review.refresh()
            return {} if request.args.get("known") == review.version else board_of(review)

    @app.get("/boxes/<video>/<int:block>")
    def boxes(video: str, block: int) -> Any:
        with lock:
            return boxes_in(review, video, range(block * BLOCK_FRAMES, (block + 1) * BLOCK_FRAMES))

    @app.get("/loop/<id>")
    def loop(id: str) -> Response:
        with lock:
            track = review.track(id)
            footage, kept = footage_of(track.video), review.folder / LOOPS / f"{track.note.id}.jpg"
        if kept.is_file():
            return Response(kept.read_bytes(), mimetype="image/jpeg")
        with cutters:
            return Response(
                kept_loop(kept.parent, track, footage, review.recording(track.video)), mimetype="image/jpeg"
            )

    @app.get("/frame/<video>/<int:number>")
    def frame(video: str, number: int) -> Response:
        if number >= (footage := footage_of(video)).frames:
            abort(404, "That video has no such frame.")
        return Response(frames.get(review.recording(video), number, footage.frames), mimetype="image/jpeg")

    @app.post("/<any(judge, split, undo):action>")
    def act(action: str) -> Response:
        asked = Asked.model_validate(request.get_json())
        if action != "undo" and not asked.ids:
            abort(400, "Name a track.")
        with lock:
            review.refresh()
            before = review.version
            if action == "judge":
                return changed(before, review.judge(asked.ids, asked.verdict, BY))
            if action == "split":
                return changed(before, review.split(asked.ids[0], asked.frame, BY))
            return changed(before, review.undo(asked.event, BY))

    @app.post("/follow")
    def follow() -> Response:
        asked = Asked.model_validate(request.get_json())
        footage, point = footage_of(asked.video), np.array(asked.point)
        if asked.frame not in range(footage.frames) or (point < 0).any() or (point > footage.size).any():
            abort(400, "That point is outside the video.")
        numbers, found = followed(review.recording(asked.video), asked.frame, point, footage.frames, footage.fps)
        with lock:
            review.refresh()
            track = track_of(asked.video, "click", numbers, (round(n / footage.fps, 3) for n in numbers), found)
            return changed(review.version, review.do(BY, {track.note.id: "drone"}, [track]))

    return app
