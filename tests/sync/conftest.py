import pytest


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """Writes files, given by their paths, into the working folder."""
    top = tmp_path / "shop"
    top.mkdir()
    monkeypatch.chdir(top)
    monkeypatch.delenv("DATABASE_URL", raising=False)
    monkeypatch.setenv("DBT_PROFILES_DIR", "")

    def write(files):
        for name, text in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(text)
        return top

    return write
