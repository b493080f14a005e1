"""What generation is compared with, and a drafter that is mostly right about it."""

import torch


def generate_alone(model, prompts, **options):
    """Returns transformers' new tokens for each prompt, a list of ids, taken by itself."""
    rows = (torch.tensor([prompt]) for prompt in prompts)
    return [
        model.generate(row, attention_mask=torch.ones_like(row), **options)[
            0, row.shape[1] :
        ].tolist()
        for row in rows
    ]


def pad_left(prompts):
    width = max(map(len, prompts))
    ids = torch.tensor([[0] * (width - len(prompt)) + prompt for prompt in prompts])
    mask = torch.tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts])
    return {"input_ids": ids, "attention_mask": mask}


def new_tokens(output, width):
    rows = zip(output.sequences[:, width:].tolist(), output.counts.tolist(), strict=True)
    return [row[:count] for row, count in rows]


class MostlyRight:
    """Knows each sequence's new tokens, and gets every fifth wrong, at other places in each."""

    def __init__(self, answers):
        self.answers = answers

    def start(self, prompts):
        self.made = [1 - len(prompt) for prompt in prompts]

    def observe(self, tokens, hidden, counts):
        self.made = [made + count for made, count in zip(self.made, counts, strict=True)]

    def propose(self, depths):
        return [
            [token ^ (place % 5 == row % 5) for place, token in enumerate(answer)][made:]
            for row, (answer, made) in enumerate(zip(self.answers, self.made, strict=True))
        ]
