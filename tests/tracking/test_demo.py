import headwater
from headwater.demo import sensors


def test_the_demos_script_runs_for_real():
    assert sensors.run("hub.db").startswith("Ran a pandas script")
    with headwater.connect("hub.db") as hub:
        edges = hub.upstream("hourly_sensors_agg", column="mean_temp_c").edges
    direct = [(edge.source.rpartition(".")[2], edge.source_column) for edge in edges if edge.type == "DIRECT"]
    assert {("sensors_clean", "temp_c"), ("sensors_raw", "temp_f")} <= set(direct)


def test_without_pandas_the_demo_says_what_it_left_out(monkeypatch):
    monkeypatch.setattr(sensors, "find_spec", lambda _: None)
    assert "pandas is not installed" in sensors.run("hub.db")
