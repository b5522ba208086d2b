import re
from collections import Counter

from factories import ROOT


def test_a_search_for_a_class_finds_one_definition():
    sources = (path.read_text() for path in (ROOT / "src").rglob("*.py"))
    counts = Counter(name for source in sources for name in re.findall(r"^class (\w+)", source, re.M))
    assert counts["Table"] == 1 and [name for name, count in counts.items() if count > 1] == []
