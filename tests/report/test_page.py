import base64
import html
import re
from xml.etree import ElementTree

import numpy as np

from platojax.report import page

NAME = "<script>$\\a$&\x07"


def test_names_stay_text_and_nothing_is_fetched(tmp_path):
    blocks = [
        NAME,
        [NAME],
        page.Table([NAME, "n", "r", "p"], [[page.Badge(NAME, "bad"), np.int64(12000), np.float32(0.25), np.nan]], NAME),
        page.Figure(lambda left, right: right.set_title(page.label(NAME)), NAME, columns=2),
        page.settings_table({"data": {"path": NAME}}),
    ]
    verdict = page.Verdict("good", NAME, [NAME])
    page.write_page(tmp_path / "a.html", NAME, NAME, verdict, [page.Section(NAME, blocks)])
    text = (tmp_path / "a.html").read_text()
    assert "<script" not in text
    assert text.count(html.escape(NAME)) == 14
    assert re.findall(r"<td[^>]*>([^<]+)", text)[:4] == ["12,000", "0.250", "–", "data.path"]
    (link,) = re.findall(r'(?:src|href)="([^"]*)"', text)
    svg = ElementTree.fromstring(base64.b64decode(link.removeprefix("data:image/svg+xml;base64,")))
    assert NAME.replace("\x07", " ") in list(svg.itertext())
