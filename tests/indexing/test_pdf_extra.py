import sys

from PIL import Image

from colorcat.indexing.roots import RootSet, resolve_sources


def test_resolve_sources_reports_named_pdf_without_the_extra(tmp_path, monkeypatch):
    Image.new("RGB", (8, 8)).save(pdf_path := tmp_path / "a.pdf")
    (text_path := tmp_path / "notes.txt").write_text("text")
    assert resolve_sources([pdf_path], [], RootSet())[1] == []

    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    sources, (failure,) = resolve_sources([pdf_path, text_path], [], RootSet())
    assert list(sources) == [str(text_path)]
    assert failure.path == str(pdf_path)
    assert "needs the pdf extra" in failure.reason
