"""What the papers' experiments share: training each arm once a seed, and tables of paired differences."""

import argparse
import atexit
import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hilum import read_batch
from hilum.data import Manifest, read_manifest, write_manifest
from hilum.evaluation import Metric, evaluate
from hilum.evaluation.bootstrap import interval
from hilum.model.card import Calibration, load_card
from hilum.model.folder import CARD, MEMBERS
from hilum.training import Recipe, load_recipe, train

_MAY_CHANGE = {"films", "out", "seeds", "first_seed", "jobs", "arms", "score"}

Figures = dict[str, list[Metric]]
"""An arm's figures by name, each with a value for every seed."""


@dataclass(frozen=True)
class Trial:
    """Finished models and readings in `out` are kept, so a stopped experiment goes on where it was."""

    films: Manifest
    out: Path
    seeds: range
    changes: list[str]
    pool: Executor
    given: argparse.Namespace

    @classmethod
    def from_arguments(
        cls, about: str, arms: Iterable[str], more: Callable = lambda parser: None, **defaults: object
    ) -> "Trial":
        """`more` adds a script's own options to the parser; their values are in `given`."""
        parser = argparse.ArgumentParser(description=about)
        parser.add_argument("films", type=Path, help="the corpus's manifest")
        parser.add_argument("out", type=Path)
        parser.add_argument("--arms", nargs="+", choices=list(arms), default=list(arms))
        parser.add_argument(
            "--score", choices=["val", "test", "nothing"], default="val", help="score test only once"
        )
        parser.add_argument("--seeds", type=int, default=3)
        parser.add_argument("--first-seed", type=int, default=0, help="to share the seeds among machines")
        parser.add_argument("--jobs", type=int, default=1, help="models to train at once")
        parser.add_argument("--steps", type=int)
        parser.add_argument("--size", type=int, default=224)
        parser.add_argument("--encoder", default="mobilenetv3_large_100.ra_in1k")
        parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
        more(parser)
        parser.set_defaults(**defaults)
        given = parser.parse_args()
        _keep_settings(parser, given)
        changes = [f"max_steps={given.steps}", f"input.size={given.size}", f"cache='{given.out / 'films'}'"]
        changes.append(f"network.encoder={given.encoder}")
        pool = ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn"))
        atexit.register(pool.shutdown)  # a pool that is only dropped races with Python's exit
        seeds = range(given.first_seed, given.first_seed + given.seeds)
        return cls(read_manifest(given.films), given.out, seeds, changes, pool, given)

    def models(self, name: str, recipe: str, changes: list[str], rows: list) -> list[Future[Path]]:
        """Queue an arm's model for each seed."""
        return [self.model(name, recipe, changes, rows, seed) for seed in self.seeds]

    def model(self, name: str, recipe: str, changes: list[str], rows: list, seed: int) -> Future[Path]:
        loaded = load_recipe(recipe, [*self.changes, f"seed={seed}", *changes, *self.given.set])
        return self.pool.submit(
            _trained, loaded, replace(self.films, rows=rows), self.out / name / f"seed{seed}"
        )

    def held_out(self) -> Manifest:
        """The films to score. With `--score nothing`, this waits for the queued models and ends the run."""
        if self.given.score == "nothing":
            self.pool.shutdown()
            raise SystemExit
        return self.films.select(self.given.score)

    def score(self, name: str, models: list, rows: list, groupings=(), **options) -> Figures:
        """The figures on `rows` of a model, or of a list of models as an ensemble, for each seed."""
        folder, each = self.out / "scores" / self.given.score / name, []
        write_manifest(truth := folder / "truth.csv", rows)
        for seed, model in zip(self.seeds, models, strict=True):
            if not (readings := folder / f"seed{seed}" / "readings.jsonl").exists():
                read_batch(truth, readings.parent, model=model, min_score=0, **options)
            each.append(evaluate(readings, truth, by=[], groupings=groupings).overall.figures)
        return {key: [own[key] for own in each] for key in each[0] if all(key in own for own in each)}


def _keep_settings(parser: argparse.ArgumentParser, given: argparse.Namespace) -> None:
    """Finished models are not trained again, so a folder must not be reused with other settings."""
    settings = "".join(f"{key} = {value}\n" for key, value in vars(given).items() if key not in _MAY_CHANGE)
    path = given.out / f"{Path(parser.prog).stem}.txt"
    if path.exists() and path.read_text() != settings:
        parser.error(f"{given.out} holds a run with other settings, listed in {path}: write elsewhere")
    given.out.mkdir(parents=True, exist_ok=True)
    path.write_text(settings)


def _trained(recipe: Recipe, films: Manifest, folder: Path) -> Path:
    if not (folder / CARD).exists() and not (folder / MEMBERS).exists():
        print(f"training {folder}", flush=True)
        train(recipe, films, folder)
    return folder


def finished(models: list[Future[Path]]) -> list[Path]:
    return [model.result() for model in models]


def uncalibrated(models: list[Future[Path]]) -> list[Path]:
    """The finished models, without what they learnt from val's labels."""
    for folder in finished(models):
        load_card(folder).model_copy(update={"calibration": Calibration()}).save(folder)
    return finished(models)


def named(figures: Figures, titles: dict[str, str]) -> Figures:
    """The figures that `titles` lists, under their titles."""
    return {title: figures[key] for title, key in titles.items()}


def _over_seeds(values: np.ndarray, draws: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean over seeds, and its resamples: each one of patients, plus an error drawn from Student's t."""
    if (seeds := len(values)) == 1:
        return values[0], draws[0]
    error = values.std(ddof=1) / seeds**0.5 * np.random.default_rng(0).standard_t(seeds - 1, draws.shape[1])
    return values.mean(), draws.mean(0) + error


def _arrays(seeds: list[Metric]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([each.value for each in seeds]), np.array([each.draws for each in seeds])


def _with_interval(value: float, draws: np.ndarray, form: str) -> str:
    low, high = interval(draws)
    return f"{value:{form}}" + ("" if low is None else f" ({low:{form}} to {high:{form}})")


def mean(seeds: list[Metric], form: str = ".3f") -> str:
    return _with_interval(*_over_seeds(*_arrays(seeds)), form)


def difference(seeds: list[Metric], base: list[Metric]) -> str:
    """Paired both by patient and by seed, since a seed also chooses which films keep their labels."""
    (values, draws), (base_values, base_draws) = _arrays(seeds), _arrays(base)
    return _with_interval(*_over_seeds(values - base_values, draws - base_draws), "+.3f")


def ratio(seeds: list[Metric], base: list[Metric]) -> str:
    """The geometric mean over seeds."""
    own, other = ([np.log(each.clip(1e-4)) for each in _arrays(arm)] for arm in (seeds, base))
    return _with_interval(*map(np.exp, _over_seeds(own[0] - other[0], own[1] - other[1])), ".2f")


def print_table(
    title: str,
    arms: dict[str, Figures],
    pairs: Iterable[tuple[str, str]] = (),
    compare: Callable = difference,
) -> None:
    """The arms' figures with 95% intervals, then `pairs` compared: by default each arm with the first."""
    first, *others = arms
    print(f"\n| {title} | {' | '.join(arms[first])} |\n" + "| --- " * (len(arms[first]) + 1) + "|")
    for name, figures in arms.items():
        print(f"| {name} | {' | '.join(map(mean, figures.values()))} |")
    for name, base in pairs or ((name, first) for name in others):
        if name in arms and base in arms:
            cells = (compare(arms[name][key], arms[base][key]) for key in arms[first])
            print(f"| {name} against {base} | {' | '.join(cells)} |", flush=True)
