"""The teacher, an x-vector network, in PyTorch. Its weights are read from a file and never ship."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from rtspk.encoders.filters import mel_bank
from rtspk.kernels import linear, spectrum
from training.corpus import RATE

HOP, FRAME, FFT = 160, 400, 512
DILATIONS = (1, 2, 3, 1, 1)
CONTEXT = 7  # frames that it hears on each side of one


class Teacher:
    def __init__(self, path: Path) -> None:
        arrays = np.load(path)
        self.layers = [
            (torch.tensor(arrays[f"w{n}"]), torch.tensor(arrays[f"b{n}"])) for n in range(1, 8)
        ]
        self._taps = [(w.flatten(0, 1).T.bfloat16(), b.bfloat16()) for w, b in self.layers[:5]]
        self._table = spectrum.tables(np.pad(np.hamming(FRAME), (0, FFT - FRAME)))
        bank = mel_bank(spectrum.bins(FFT) * RATE / FFT, 80, 20, RATE / 2)
        self._bank = torch.tensor(bank, dtype=torch.float32)

    def frames(self, clips: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """The last two frame layers for [clips, samples], each [clips, frames, channels].

        Frame n is centred on sample n * HOP.
        """
        edge = CONTEXT * HOP + FRAME // 2
        padded = np.pad(clips, [(0, 0), (edge, edge + FFT)], "reflect")
        padded[:, 1:] -= 0.97 * padded[:, :-1]
        count = clips.shape[1] // HOP + 2 * CONTEXT
        power, work = np.empty((len(clips), count, FFT // 2), np.float32), linear.zeros(2 * FFT)
        for samples, out in zip(padded, power, strict=True):
            spectrum.spectra(samples, HOP, self._table, work, out)
        x = (torch.from_numpy(power) @ self._bank + 1e-9).log()
        x = hidden = (x - x.mean(dim=1, keepdim=True)).bfloat16()
        for (weight, bias), dilation in zip(self._taps, DILATIONS, strict=True):
            hidden, taps = x, weight.shape[1] // x.shape[2]
            count = x.shape[1] - dilation * (taps - 1)
            if taps > 1:
                x = torch.cat([x[:, n * dilation :][:, :count] for n in range(taps)], dim=2)
            x = functional.linear(x, weight, bias).relu_()
        return hidden, x

    def embed(self, means: torch.Tensor, squares: torch.Tensor) -> torch.Tensor:
        """Embeddings from the means of the last frame layer and of its square."""
        (w6, b6), (w7, b7) = self.layers[5:]
        pooled = torch.cat([means, (squares - means**2).relu().sqrt()], dim=-1)
        return (pooled @ w6[0] + b6).relu() @ w7[0] + b7
