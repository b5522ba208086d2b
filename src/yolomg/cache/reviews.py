"""Says where the labels of reviewed results came from."""

from collections import Counter
from collections.abc import Sequence

from yolomg.cache.format.records import Record


def describe_reviews(reviews: Sequence[Record]) -> str:
    """From the `review` of each video's record."""
    given = Counter(verdict["by"] for review in reviews for verdict in review["verdicts"])
    counts = " and ".join(f"{count:,} from the {source}" for source, count in given.items()) or "none"
    unjudged = sum(review["unjudged"] for review in reviews)
    return f"The boxes are model-labelled. Verdicts on their tracks: {counts}. Excused, as unjudged: {unjudged:,}."
