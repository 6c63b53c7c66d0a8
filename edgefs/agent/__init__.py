"""The Linux device: it receives signed models and predicts from live readings."""
