import csv
import html
import random
import re

from markdown_it import MarkdownIt

from yolomg.core.spreadsheets import from_text
from yolomg.core.tables import Best, Page, Table


def cells_of(page):
    return [html.unescape(text.strip()) for text in re.findall(r"<t[hd](?: [^>]*)?>(.*?)</t[hd]>", page)]


def test_users_text_comes_back_from_markdown_html_and_csv():
    rng = random.Random(0)
    for turn in range(50):
        texts = ["".join(rng.choices('=+-@\\|<>[]`*_&$,"ab1.', k=rng.randint(1, 9))) for _ in range(6)]
        table = Table(texts[:2], [texts[2:4], texts[4:]])
        assert cells_of(MarkdownIt().enable("table").render(Page([table]).markdown())) == texts, f"{turn=}"
        assert cells_of(Page([table]).html()) == texts, f"{turn=}"
        stored = [cell for row in csv.reader(table.csv().splitlines()) for cell in row]
        assert [*map(from_text, stored)] == texts, f"{turn=}"
        assert not any(cell.startswith(tuple("=+-@")) for cell in stored), f"{turn=}"


def test_latex_escapes_text_and_keeps_paragraphs_as_comments():
    table = Table(["Run", "AP"], [["[a]_50% {x}", Best("0.5 ± 0.1")], ["b-1", -0.25], ["007", None]])
    latex = re.sub(" +", " ", Page(["One\n\\two", table, Table(["Empty"], [])]).latex())
    assert r"{[}a{]}\_50\% \{x\} & \textbf{0.5 $\pm$ 0.1} \\" in latex and r"b-1 & $-$0.250 \\" in latex
    assert "007 & - " in latex and "% One\n% \\two\n" in latex and "Empty" not in latex
