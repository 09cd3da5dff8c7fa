"""The backend in the real Triton server, and NVIDIA's perf_analyzer."""
