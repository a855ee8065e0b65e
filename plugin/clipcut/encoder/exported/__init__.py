"""A model's towers in OpenVINO, which runs on a CPU without importing torch."""
