"""What Google Cloud says of its own work: transfers, BigQuery jobs and Dataflow jobs."""
