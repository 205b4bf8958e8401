"""Text generation with a small model, for the benchmark: deep Python stacks, and many small tensors."""

import sys
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

WARM_UP = 2


def main(words: list[str]) -> None:
    if "history" in words:
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 4, "num_attention_heads": 8}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=1000, **sizes)).cuda().eval()
    requests = next((int(word[7:]) for word in reversed(words) if word.startswith("rounds=")), 6)
    began = 0.0
    for request in range(WARM_UP + requests):
        if request == WARM_UP:
            began = time.perf_counter()
        prompts = torch.randint(3, 1000, (8, 16), device="cuda")
        model.generate(prompts, max_new_tokens=50, min_new_tokens=50, pad_token_id=0)
    torch.cuda.synchronize()
    print(f"seconds: {time.perf_counter() - began:f}")


if __name__ == "__main__":
    main(sys.argv[1:])
