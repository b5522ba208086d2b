"""Lets only the review's own page talk to its server, and turns errors into plain answers."""

import secrets

from flask import Flask, Response, abort, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from yolomg.core.errors import InputError
from yolomg.results.review import Outdated

MOST_BYTES = 16 << 20
POLICY = "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str) -> None:
    """Makes every address need the token. A cookie would also be sent to every other port of this machine."""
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
