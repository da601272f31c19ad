"""Kafka Connect: what each connector reads and writes, worked out from its config."""
