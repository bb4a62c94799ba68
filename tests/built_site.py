"""What a built site promises its reader."""

import math
from urllib.parse import unquote, urlsplit

from bs4 import BeautifulSoup

from replication.publishing.notebooks import exhibits_by_notebook


def check_site(site, exhibits):
    files = (path.resolve() for path in site.rglob("*.html") if "_static" not in path.parts)
    pages = {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in files}
    anchors = {path: {each["id"] for each in page.select("[id]")} for path, page in pages.items()}
    for path, page in pages.items():
        assert str(exhibits) not in page.text
        assert "{width" not in page.text
        check_links(path, page, anchors)
        for image in page.select("article img"):
            assert " " in image["alt"], f"{path} has a picture with no alternative text"

    def downloads(name):
        path = site.resolve() / f"{name}.html"
        found = (path.parent / each["href"] for each in pages[path].select("a.download"))
        return {each.name: each.read_bytes() for each in found}

    wanted = {each.name: each.read_bytes() for each in exhibits.glob("*.[cp][sn][vg]")}
    assert "claims.csv" in wanted
    assert wanted.items() <= downloads("gallery").items()
    index = pages[site.resolve() / "gallery.html"].select("article table")[0]
    assert len(index.select('a[href^="#"]')) == sum(map(len, exhibits_by_notebook().values()))

    front = pages[site.resolve() / "index.html"].article
    assert "claims.csv" in downloads("index")
    assert not front.select('a[href$=".png"]')
    for lesson in exhibits_by_notebook():
        assert front.select(f'table a[href="notebooks/{lesson.stem}.html"]')
        assert list(downloads(f"notebooks/{lesson.stem}")) == ["nonlinearity-course.zip"]
        page = pages[site.resolve() / "notebooks" / f"{lesson.stem}.html"].article
        assert page.select(f'a[download="{lesson.name}"]')
        assert page.select("math")
        assert "empty cell" not in page.text
        assert 'profile = "smoke"' in page.text
        assert len(page.select(".frames")) == page.text.count("course.explore(")
        for widget in page.select(".frames"):
            frames = (site / "notebooks" / widget.img["src"]).parent.iterdir()
            positions = math.prod(int(each["max"]) + 1 for each in widget.select("input"))
            assert 1 < len(list(frames)) == positions
    assert pages[site.resolve() / "notebooks/04_nlc_test_error.html"].select(".explorer")
    assert [each.name for each in site.rglob("*.zip")] == ["nonlinearity-course.zip"]
    assert '"Syllabus"' in (site / "searchindex.js").read_text(encoding="utf-8")
    assert (site / "CHANGELOG.html").is_file()


def check_links(path, page, anchors):
    for element in page.select('[href]:not([href^="data:"]), [src]'):
        target = urlsplit(element.get("href") or element.get("src") or "")
        if target.netloc:
            assert element.name == "a", f"{path} loads {target.geturl()}"
            continue
        file = (path.parent / unquote(target.path)).resolve() if target.path else path
        assert file.is_file(), f"{path} lacks {target.path}"
        if target.fragment:
            assert unquote(target.fragment) in anchors[file], f"{path} lacks {target.geturl()}"
