"""`evaluate --report` replaces only its own page."""

import shutil

from conftest import invoke


def test_a_report_replaces_a_report_and_no_other_page(shared, tmp_path):
    for reader in sorted((shared / "corpus/test/speech").iterdir())[:4]:
        (folder := tmp_path / "people" / reader.name).mkdir(parents=True)
        for file in sorted(reader.glob("*/*"))[:8]:
            shutil.copy(file, folder)
    shutil.copy(file, tmp_path / "people/loose.opus")
    (page := tmp_path / "index.html").write_text("<h1>My site</h1>")
    words = ["evaluate", tmp_path / "people", "--method", "gmm", "--report", tmp_path]
    result = invoke(*words)
    assert result.exit_code == 2 and "index.html is not from" in result.stderr
    assert page.read_text() == "<h1>My site</h1>"
    page.unlink()
    assert "loose.opus is in no speaker's subfolder" in invoke(*words).stderr
    (tmp_path / "people").rename(tmp_path / "gone")
    assert "not a folder" in invoke(*words).stderr  # so the report was no obstacle
