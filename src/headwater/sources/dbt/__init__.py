"""dbt's artifacts: manifest.json, with catalog.json and run_results.json."""
