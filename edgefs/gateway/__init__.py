"""What runs on the gateway: ingestion, scheduled selections and the delivery of models."""
