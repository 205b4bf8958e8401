"""Text generation with a small model, for the benchmark: deep Python stacks, and many small tensors.

Runs that name one file with turns=FILE take turns.
"""

import itertools
import sys

from turns import Turns, sharing

WARM_UP = 2
TOKENS_IN_A_TURN = 5


def time_requests(requests: int, turns: Turns, with_history: bool) -> None:
    # Imported only now, since the other runs must wait for that too.
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    def serve(count: int) -> None:
        for _ in range(count):
            prompts = torch.randint(3, 1000, (8, 16), device="cuda")
            model.generate(prompts, max_new_tokens=50, min_new_tokens=50, pad_token_id=0)
        torch.cuda.synchronize()

    if with_history:
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 4, "num_attention_heads": 8}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=1000, **sizes)).cuda().eval()
    serve(WARM_UP)
    tokens = itertools.count(1)

    def before_token(*_: object) -> None:
        if next(tokens) % TOKENS_IN_A_TURN == 0:
            turns.give_way()

    model.register_forward_pre_hook(before_token)
    with turns.timed():
        serve(requests)
    print(f"seconds: {turns.seconds:f}")


def main(words: list[str]) -> None:
    settings = dict(word.split("=", 1) for word in words if "=" in word)
    with sharing(settings.get("turns")) as turns:
        time_requests(int(settings.get("rounds", 6)), turns, "history" in words)


if __name__ == "__main__":
    main(sys.argv[1:])
