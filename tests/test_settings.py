import pytest

from headwater import UsageError, settings


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_flag_outranks_the_environment_which_outranks_the_file(folder, monkeypatch, encoding):
    text = 'kafka-server = "file:1"\r\n[project_number]\r\n1 = "a"\r\n2 = "a"\r\n3 = "a"\r\n'
    (folder / "headwater.toml").write_bytes(text.encode(encoding))
    assert settings.load().kafka_server == "file:1"
    monkeypatch.setenv("HEADWATER_KAFKA_SERVER", "SSL://one:2, two:2")
    monkeypatch.setenv("HEADWATER_PROJECT_NUMBER", "2=b, 3=b")
    assert settings.load().kafka_server == "one:2,two:2"
    loaded = settings.load(kafka_server="flag:3", project_number=["3=c"])
    assert (loaded.kafka_server, loaded.project_number) == ("flag:3", {"1": "a", "2": "b", "3": "c"})


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("kafka = 1", r"(?s)other.toml: kafka: There is no such setting.*kafka_server"),
        ('project_number = "shop=12"', "other.toml: project_number: 'shop=12' is not NUMBER=ID"),
        ('kafka_server = "ada:pw@host:1"', "'host:1' is not HOST:PORT"),
        ("kafka_server = host", "line 1"),
        (None, "No such file"),
    ],
)
def test_a_wrong_file_says_where_and_what(folder, monkeypatch, text, said):
    monkeypatch.setenv("HEADWATER_SETTINGS", "other.toml")
    if text:
        (folder / "other.toml").write_text(text)
    with pytest.raises(UsageError, match=said):
        settings.load()
