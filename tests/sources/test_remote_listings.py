from html import escape
from urllib.parse import quote, unquote

import pytest

from colorcat.errors import UnavailableImageError
from colorcat.sources import remote_listings
from colorcat.sources.opening import open_location
from tests.support.sources import encode_png, get_counts, walk_directory

NAMES = ["a.png", "b & c.png", "it's.png", 'q"t.png', "é 1%.png", "a:b.png", "x#y?.png", "p+q;.png"]
FILES = {
    f"/my pics/{name}": encode_png(number) for number, name in enumerate([*NAMES, "sub dir/d.png"])
}
DIRECTORIES = {
    "/my pics/": [*NAMES, "sub dir/", "empty é/"],
    "/my pics/sub dir/": ["d.png"],
    "/my pics/empty é/": [],
}
BUSY_PAGE = b'<html><title>We are busy</title><a href="/">Home</a> Try again later.</html>'


# The titles and links of Apache 2.4, nginx 1.22 and Caddy 2.6, formatted as those servers do.
def render_apache_index(path, names):
    links = [("./" if ":" in name else "") + quote(name, safe="/&':+;") for name in names]
    parent_href = quote(path[:-1].rpartition("/")[0]) + "/"
    icon_html = '<img src="/icons/unknown.gif" alt="[   ]">'
    rows = [
        f'<a href="{href}">{icon_html}</a><a href="{href}">x</a>'
        for href in map(escape_ampersands, links)
    ]
    return f"Index of {path[:-1]}", [
        '<a href="?C=N;O=D">Name</a>',
        f'<a href="{parent_href}">',
        *rows,
    ]


def render_nginx_index(path, names):
    return f"Index of {path}", [f'<a href="{quote(name)}">x</a>' for name in ["../", *names]]


def render_caddy_index(path, names):
    rows = [f'<a href="./{escape_ampersands(quote(name, safe="/&:+;"))}">x</a>' for name in names]
    header = '<a href="">x</a><a href="..">Up</a><a class="icon"\n href="?sort=name&order=asc">'
    return path.split("/")[-2], [header, '<use xlink:href="#file"></use>', *rows]


def render_absolute_links(path, names):
    return path, [f"<A HREF={quote(path + name)}>x</A>" for name in names]


def escape_ampersands(link):
    return link.replace("&", "&amp;")


def build_responder(render_index, overrides=()):
    pages = {path: render_index(path, names) for path, names in DIRECTORIES.items()}
    pages = {
        path: f"<title>{escape(title)}</title>{''.join(rows)}".encode()
        for path, (title, rows) in pages.items()
    }
    return lambda path: (FILES | pages | dict(overrides)).get(unquote(path))


@pytest.mark.parametrize(
    "render_index",
    [render_apache_index, render_nginx_index, render_caddy_index, render_absolute_links],
)
def test_http_walker_lists_each_file_once(http_server, render_index):
    http_server.get_body = build_responder(render_index)

    walker, locations = walk_directory(f"{http_server.url}/my pics")
    assert sorted(open_location(url).read() for url in locations) == sorted(FILES.values())
    assert (walker.unreadable, walker.skipped_count) == ({}, 0)


def test_http_walker_matches_exclusions_against_decoded_names(http_server):
    http_server.get_body = build_responder(render_nginx_index)

    walker, locations = walk_directory(f"{http_server.url}/my%20pics", ["sub dir", "é *"])
    assert (len(locations), walker.excluded_count) == (len(FILES) - 2, 2)


def test_index_counts_every_link(http_server, catalog):
    files = {"a.png": encode_png(1), "deep/b.png": encode_png(2), "deep/er/c.png": encode_png(3)}
    files |= {"notes.txt": b"text", "._a.png": b"x", "cut.png": encode_png(4)[:40]}
    links = [*files, "d.png?key=hunter2", "deep/"]
    pages = {"": links, "deep/": ["b.png", "./%62.png", "../"]}
    files |= {
        path: "".join(f"<a href='{href}'>" for href in hrefs).encode()
        for path, hrefs in pages.items()
    }
    http_server.get_body = lambda path: files.get(path.removeprefix("/set/"))

    report = catalog.index(f"{http_server.url}/set/", jobs=1)
    assert get_counts(report) == (3, 2, 2)
    assert "hunter2" not in str(report)
    assert b"hunter2" not in catalog.path.read_bytes()


@pytest.mark.parametrize("link", [b"", b'<a href="status.html">'])
def test_http_walker_reports_error_page_as_unreadable(http_server, link):
    http_server.get_body = build_responder(
        render_caddy_index, {"/my pics/sub dir/": BUSY_PAGE + link}
    )

    walker, _ = walk_directory(f"{http_server.url}/my%20pics")
    assert list(walker.unreadable) == [f"{http_server.url}/my%20pics/sub%20dir"]


@pytest.mark.parametrize("error_body", [BUSY_PAGE, b'{"error": "busy"}', b""])
def test_open_location_treats_error_page_as_unavailable(http_server, error_body):
    http_server.get_body = lambda path: error_body
    with pytest.raises(UnavailableImageError, match="may be busy"):
        open_location(f"{http_server.url}/a.png")

    response_bodies = [error_body, encode_png(1)]  # Only the HEAD request gets the real image.
    http_server.get_body = lambda path: response_bodies.pop()
    with pytest.raises(UnavailableImageError, match="may be busy"):
        open_location(f"{http_server.url}/image?id=1")

    http_server.get_body = lambda path: BUSY_PAGE
    with pytest.raises(UnavailableImageError, match="may be busy"):
        open_location(f"{http_server.url}/image?id=1")


def test_index_retries_image_after_error_page_of_equal_size(http_server, catalog):
    http_server.get_body = lambda path: BUSY_PAGE.ljust(len(encode_png(1)))[: len(encode_png(1))]
    assert get_counts(catalog.index(f"{http_server.url}/a.png", jobs=1)) == (0, 0, 1)

    http_server.get_body = lambda path: encode_png(1)
    assert get_counts(catalog.index(jobs=1)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("page", "limit"),
    [
        (b'<a href="a.png"><a href="l/"><a href="r/">', "32 levels"),
        (b"".join(b'<a href="%d/">' % number for number in range(60)), "100 directories"),
        (b" " * (2**20 + 1), "1 MiB a page"),
    ],
    ids=["deep", "wide", "long"],
)
def test_http_walker_rejects_listing_over_limit(http_server, monkeypatch, page, limit):
    monkeypatch.setattr(remote_listings, "MAX_DIRECTORIES", 100)
    monkeypatch.setattr(remote_listings, "MAX_PAGE_SIZE", 2**20)
    http_server.get_body = lambda path: page

    walker, locations = walk_directory(http_server.url)
    assert locations == []
    assert limit in str(walker.unreadable[http_server.url])
