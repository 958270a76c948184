"""Teach both built-in networks to give the teacher's answer for the clean speech."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from rtspk.encoders.builtin import FRAMES
from rtspk.encoders.network import Layer
from training.corpus import Corpus
from training.scenes import DELAY, SPEEDS, TURN_STEPS, TURNS, Scenes, Stage, inputs
from training.student import Shape, Student
from training.teacher import Teacher

WIDTH = 160  # principal directions of the teacher's embedding that are taught
WHITENING = 0.15  # they are divided by their variance to this power
BATCH, POOL = 16, 8000  # scenes in a step, and those kept
DECAY, MARGIN = 0.04, 0.3  # of the weights, and of the softmax over labels
CONTRAST = 0.05  # the weight of picking a turn's own target among the batch's
APART = 0.3  # the cost of likeness between different voices behind one channel
GUESSED = 0.3  # the weight of a frame that must be guessed from behind a channel


@dataclass(frozen=True)
class Recipe:
    """A network's shape, and how it is taught."""

    shapes: Sequence[Shape]
    width: int  # of the embedding
    scale: Sequence[float]  # this and the next bring each plane of the input to about unit size
    shift: Sequence[float]
    rounds: Sequence[tuple[int, float]]  # the steps of each, and its highest learning rate
    refresh: int  # steps for each new set of scenes
    warped: float  # the share of voices whose formants are moved
    frames: float  # the weight of the error in the teacher's frames
    labels: float  # the weight of telling the corpus's speakers apart


_CONVOLUTION = partial(Shape, stride=2)
RECIPES = {
    "compact": Recipe(
        [_CONVOLUTION(16, 2, 6), _CONVOLUTION(32, 2, 4), _CONVOLUTION(32, 1, 4)]
        + [Shape(128), Shape(256)],
        width=96, scale=(0.4, 0.4), shift=(2.5, 2.5),
        rounds=[(64000, 0.004)], refresh=4, warped=0.3, frames=3, labels=0.06,
    ),
    "large": Recipe(
        [_CONVOLUTION(32, 2, 6), _CONVOLUTION(48, 2, 4), _CONVOLUTION(64, 1, 4)]
        + [Shape(352), Shape(352, 2, residual=True), Shape(352, residual=True), Shape(1024)],
        width=WIDTH, scale=(0.4, 0.4, 0.3), shift=(0.8, 0.8, 3.3),
        rounds=[(26000, 0.006), (36000, 0.004)],
        refresh=1, warped=0.6, frames=6, labels=0,
    ),
}  # fmt: skip


def train(corpus: Corpus, teacher: Teacher, recipe: Recipe) -> list[Layer]:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    pool, rng = Pool(Stage(corpus, teacher, recipe.warped)), np.random.default_rng(0)
    lesson, began = Lesson(recipe, pool), time.monotonic()
    for steps, rate in recipe.rounds:
        for step in range(1, steps + 1):
            if step % recipe.refresh == 0:
                pool.refresh()
            batch = pool.batch(rng)
            x = inputs(batch.bands, rng)[len(recipe.scale) > FRAMES]
            lesson.step(x, batch, rate, min(1, step / 100, (1 - step / steps) / 0.7 + 0.01))
            if step % 1000 == 0:
                seconds = time.monotonic() - began
                print(f"{step}: cosine {lesson.cosine:.3f}, {seconds:.0f} s", flush=True)
    return lesson.student.layers()


class Lesson:
    """A student, with its losses and its optimisers."""

    def __init__(self, recipe: Recipe, pool: "Pool") -> None:
        self.recipe, self.pool, self.cosine = recipe, pool, 0.0
        self.student = Student(recipe.shapes, recipe.width, recipe.scale, recipe.shift)
        self._to_frames = nn.Linear(recipe.shapes[-2].channels, pool.scenes.frames.shape[-1])
        self._to_frames.weight.data *= 0.1
        weights = [*self.student.parameters(), *self._to_frames.parameters()]
        self._matrices = [(p, torch.zeros_like(p)) for p in weights if p.dim() > 1]
        self._adam = torch.optim.Adam([p for p in weights if p.dim() == 1], fused=True)
        self._centres = torch.zeros(len(pool.stage.speech) * SPEEDS, recipe.width)

    def step(self, x: torch.Tensor, batch: Scenes, rate: float, pace: float) -> None:
        recipe = self.recipe
        *_, hidden, last = self.student(x)
        pooled = pooling(batch.speech) @ last.unflatten(1, (TURNS, TURN_STEPS))
        found = functional.normalize(self.student.embedding(pooled.float()), dim=-1)
        wanted = functional.normalize((batch.turns + batch.voices)[..., : recipe.width], dim=-1)
        cosines = found.flatten(0, 1) @ wanted.flatten(0, 1).T  # [turns, parts, turns]
        own, turns = cosines.diagonal(dim1=0, dim2=2).T, found[:, :, 0]
        contrast = ((12 * cosines).logsumexp(dim=2) - 12 * own).mean()
        shared = (turns @ turns.mT)[batch.labels[:, None] != batch.labels[:, :, None]].mean()
        with torch.autocast("cpu", torch.bfloat16):
            guess = self._to_frames(hidden)[:, DELAY:]
        errors = (guess - batch.frames.flatten(1, 2)[:, :-DELAY]).square().mean(dim=2).float()
        frames = (errors.mean(dim=1) * torch.where(batch.clean, 1, GUESSED)).mean()
        loss = CONTRAST * contrast - own.mean() + APART * shared.relu() + recipe.frames * frames
        if recipe.labels:
            loss += recipe.labels * self._classify(turns.flatten(0, 1), batch.labels.ravel(), pace)
        loss.backward()
        self._adam.param_groups[0]["lr"] = 0.003 * pace
        self._adam.step()
        self._adam.zero_grad()
        for weight, momentum in self._matrices:
            muon(weight, momentum, rate * pace)
        self.cosine += 0.02 * (own[:, 0].mean().item() - self.cosine)

    def _classify(self, found: torch.Tensor, labels: torch.Tensor, pace: float) -> torch.Tensor:
        """An additive-margin softmax over a sample of the labels, whose centres it also moves.

        A speaker at the next speed is no rival.
        """
        new = ~self._centres[labels].any(dim=1)
        self._centres[labels[new]] = found.detach()[new]
        drawn = self.pool.scenes.labels[torch.randint(min(self.pool.count, POOL), (300,))]
        rivals, places = torch.cat([labels, drawn.ravel()]).unique(return_inverse=True)
        centres, truth = self._centres[rivals], places[: len(labels)]
        wanted = functional.one_hot(truth, len(rivals))
        logits = 20 * (found @ centres.T - MARGIN * wanted)
        logits = logits.masked_fill((labels[:, None] - rivals).abs() == 1, -100)
        pull = (wanted - logits.detach().softmax(dim=1)).T @ found.detach()
        self._centres[rivals] = functional.normalize(centres + (0.05 + 0.2 * pace) * pull)
        return functional.cross_entropy(logits, truth)


def muon(weight: torch.Tensor, momentum: torch.Tensor, rate: float) -> None:
    """A step along the orthogonal part of the momentum (K. Jordan's Muon)."""
    momentum.lerp_(weight.grad, 0.07)
    step = weight.grad.lerp(momentum, 0.93).reshape(len(weight), -1)
    tall = step.shape[0] > step.shape[1]
    x = (step.T if tall else step).bfloat16()
    x = x / (x.norm() + 1e-7)
    for _ in range(4):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    step = (x.T if tall else x).reshape(weight.shape)
    weight.data.mul_(1 - rate * DECAY).add_(step, alpha=-0.2 * rate * max(x.shape) ** 0.5)
    weight.grad = None


class Pool:
    """The latest scenes, each of which is learnt from a few times.

    The teacher's frames are standardised, and its embeddings centred and cut to `WIDTH`.
    """

    def __init__(self, stage: Stage) -> None:
        self.stage, self.count = stage, 0
        first = Scenes(*map(torch.cat, zip(*(stage.scenes() for _ in range(250)), strict=True)))
        frames, voices = first.frames.flatten(0, 2).float(), first.voices.flatten(0, 1)
        self._frames = frames.mean(dim=0), frames.var(dim=0).mean().sqrt()
        self._means = first.turns.mean(dim=(0, 1)), voices.mean(dim=0)
        variances, axes = torch.linalg.eigh(voices.T.cov())
        self._axes = (axes * variances**-WHITENING).flip(1)[:, :WIDTH]
        first = self._targets(first)
        self.scenes = Scenes(*(torch.empty(POOL, *x.shape[1:], dtype=x.dtype) for x in first))
        self._keep(first)

    def refresh(self) -> None:
        self._keep(self._targets(self.stage.scenes()))

    def batch(self, rng: np.random.Generator) -> Scenes:
        rows = rng.choice(min(self.count, POOL), BATCH, replace=False)
        batch = Scenes(*(x[rows] for x in self.scenes))
        return batch._replace(frames=(batch.frames - self._frames[0]) / self._frames[1])

    def _targets(self, new: Scenes) -> Scenes:
        turns, voices = (
            (x - mean) @ self._axes for x, mean in zip(new[3:5], self._means, strict=True)
        )
        return new._replace(turns=turns, voices=voices)

    def _keep(self, new: Scenes) -> None:
        rows = (self.count + torch.arange(len(new.bands))) % POOL
        for kept, values in zip(self.scenes, new, strict=True):
            kept[rows] = values
        self.count += len(rows)


def pooling(speech: torch.Tensor) -> torch.Tensor:
    """Weights that average the speech of each whole turn, and of its two sides of a random cut."""
    early = torch.arange(TURN_STEPS) < torch.randint(14, TURN_STEPS - 13, (*speech.shape[:2], 1))
    parts = torch.stack([speech, speech & early, speech & ~early], dim=2) + 1e-3
    return (parts / parts.sum(dim=-1, keepdim=True)).bfloat16()
