import pytest


@pytest.fixture
def write(tmp_path):
    """Writes a project's files, given by their paths. None deletes one."""

    def write_files(files, folder="shop"):
        for name, text in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        return tmp_path / folder

    return write_files
