"""How much of the bare network's speed does training keep, with its loading, augmentation and losses?"""

import argparse
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import torch

from hilum.data import read_manifest
from hilum.training import load_recipe
from hilum.training.plan import plan
from hilum.training.stages import Stages

WARM_UP = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("films", type=Path, help="the corpus's manifest")
    parser.add_argument("--recipe", default="quick")
    parser.add_argument("--steps", type=int, default=50)
    given = parser.parse_args()
    recipe = load_recipe(given.recipe, [f"max_steps={given.steps + WARM_UP}", "network.pretrained=false"])
    whole = plan(recipe, read_manifest(given.films), None, print)
    few = replace(whole, train=whole.train[:: len(whole.train) // 500 + 1], val=whole.val[:2])

    # The two take turns, step by step, so that a change in the machine's pace falls on both.
    ours, bare, ended = [], [], []

    def after_step(stage: str, done: int, total: int) -> None:
        if stage.startswith("Training"):
            start = time.perf_counter()
            ours.extend(start - end for end in ended[-1:])
            sum(output.mean() for output in network(films).values()).backward()
            optimiser.step()
            optimiser.zero_grad()
            ended.append(time.perf_counter())
            bare.append(ended[-1] - start)

    with tempfile.TemporaryDirectory() as folder:
        stages = Stages(few, Path(folder), Path(folder), after_step, print)
        network = stages.new_network(recipe).to(memory_format=torch.channels_last)
        optimiser = torch.optim.AdamW(network.parameters())
        films = torch.rand(recipe.batch_size, sum(recipe.input.channels), *[recipe.input.size] * 2)
        stages.teach(recipe, stages.new_network(recipe), stages.examples(recipe))

    ours, bare = (1 / statistics.fmean(each[WARM_UP:]) for each in (ours, bare))
    print(f"{given.recipe}: {ours:.3f} steps/s against the bare network's {bare:.3f}, or {ours / bare:.0%}")


if __name__ == "__main__":
    main()
