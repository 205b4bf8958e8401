"""What this machine has: GPUs, NVML and the leak checkers."""
