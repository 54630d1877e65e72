"""Telling what a text asks for, with a small multilingual model that runs on the CPU."""

import os

# Both libraries read these as they load. ONNX Runtime would report its use to its maker, and each would start threads,
# which a process that forks must not have.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
