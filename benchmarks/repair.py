"""`gammabm restore` beside its peers, and beside itself without the RBM. Needs the bench and pesq extras."""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from unittest import mock

import numpy as np
from pesq import pesq

from benchmarks import denoisers, flaws
from benchmarks.common import paths, seconds, table
from benchmarks.flaws import RATE, at
from gammabm import AudioModel
from gammabm.audio.dsp.front_end import of_paper
from gammabm.audio.files import read
from gammabm.audio.io import writing
from gammabm.audio.io.sound import from_array
from gammabm.audio.model import DATA
from gammabm.audio.repair import demonstration, denoising
from gammabm.audio.repair.diagnosis import FLAWS
from gammabm.reports import plots

MODEL = AudioModel.packaged("restoration")


def si_sdr(clean: np.ndarray, out: np.ndarray) -> float:
    target = clean * (clean @ out / (clean @ clean))
    return 10 * np.log10(target @ target / max((out - target) @ (out - target), 1e-10 * (target @ target)))


def scores(clean: list[np.ndarray], outputs: Iterable[np.ndarray]) -> str:
    found = [(pesq(RATE, x, y[: len(x)], "wb"), si_sdr(x, y[: len(x)])) for x, y in zip(clean, outputs, strict=True)]
    return "{:.2f} / {:.1f}".format(*np.mean(found, 0))


def restored(x: np.ndarray, rate: int = RATE, model: AudioModel = MODEL, **options: object) -> np.ndarray:
    return at(*model.restore(x, rate, **options), RATE)


def with_powers(powers: tuple[float, float, float]) -> Callable[..., np.ndarray]:
    """`restored` with other exponents of the network's, the suppressor's and the RBM's gain."""
    changed = dict(zip(("NETWORK_POWER", "STEADY_POWER", "PRIOR_POWER"), powers, strict=True))

    def way(x: np.ndarray, **options: object) -> np.ndarray:
        with mock.patch.multiple(denoising, _LONE_NETWORK_POWER=1 - powers[2], **changed):
            return restored(x, **options)

    return way


# The remaining gains take over the exponent of one that is left out.
without_rbm = with_powers((0.9, 0.25, 0))


def compare(sets: dict[str, list[list[np.ndarray]]], ways: dict[str, denoisers.Repair]) -> None:
    rows = ((name, *(scores(x, map(way, y)) for way in ways.values())) for name, (x, y) in sets.items())
    table(["PESQ / SI-SDR", *ways], rows)


class Benchmark:
    def __init__(self, data: Path, gtcrn: Path) -> None:
        self.data, self.clean = data, flaws.pieces(data)
        self.noisy = flaws.mixtures(self.clean, flaws.noises(data))
        self.clipped = list(map(flaws.clipped, self.clean))
        self.lossy = [flaws.with_lost_packets(x, seed) for seed, x in enumerate(self.clean)]
        self.peers = {"log-MMSE": denoisers.log_mmse, "RNNoise": denoisers.rnnoise, "GTCRN": denoisers.gtcrn(gtcrn)}

    def noisy_sets(self) -> dict[str, list[list[np.ndarray]]]:
        voicebank = [list(map(flaws.mono, paths(self.data / "voicebank" / part))) for part in ("clean", "noisy")]
        return {"Mixtures": [self.clean, self.noisy], "VoiceBank": voicebank}

    def noise(self) -> None:
        sets = self.noisy_sets() | {
            "Mixtures, then clipped": [self.clean, list(map(flaws.clipped, self.noisy))],
            "Clean speech": [self.clean, self.clean],
        }
        compare(sets, {"Input": np.copy, "`restore`": restored} | self.peers)

    def gains(self) -> None:
        ways = {
            "Without the RBM": without_rbm,
            "Without the suppressor": with_powers((0.8, 0, 0.2)),
            "Without the network's gain": with_powers((0, 0.55, 0.6)),
            "The network alone": with_powers((1, 0, 0)),
        }
        compare(self.noisy_sets(), ways)

    def wide(self) -> None:
        inputs = [flaws.with_hiss(*pair, seed) for seed, pair in enumerate(zip(self.noisy, self.clean, strict=True))]
        outputs = [MODEL.restore(x, 48_000)[0] for x in inputs]
        hiss = [flaws.above_8_khz(x).var() / flaws.above_8_khz(y).var() for x, y in zip(inputs, outputs, strict=True)]
        row = scores(self.clean, (at(y, 48_000, RATE) for y in outputs)), f"{np.mean(10 * np.log10(hiss)):.1f}"
        table(["Mixtures at 48 kHz, PESQ / SI-SDR", "Hiss removed, dB"], [row])

    def damage(self) -> None:
        sets = {
            "Clipped at 15% of the peak": (self.clipped, RATE),
            "One 20 ms packet in twenty lost": (self.lossy, RATE),
            "20 ms lost in every 60 ms": (list(map(flaws.with_dense_losses, self.clean)), RATE),
            "Telephone band, 8 kHz": (list(map(flaws.telephone, self.clean)), 8000),
            "Low-passed at 4 kHz": (list(map(flaws.low_passed, self.clean)), RATE),
        }

        def row(name: str, flawed: list[np.ndarray], rate: int) -> tuple[str, ...]:
            peer = scores(self.clean, map(denoisers.adeclip, flawed)) if flawed is self.clipped else ""
            return (
                name,
                *(
                    scores(self.clean, (way(x) for x in flawed))
                    for way in (lambda x: at(x, rate, RATE), lambda x: restored(x, rate))
                ),
                peer,
            )

        table(["PESQ / SI-SDR", "Input", "`restore`", "FFmpeg `adeclip`"], (row(n, *s) for n, s in sets.items()))

    def voices(self) -> None:
        voices = list(flaws.as_recorded(self.data / "voices").values())
        ways = {
            "Clipped": lambda x, rate: (flaws.clipped(x), rate),
            "Clipped, then MP3 at 128 kbit/s": lambda x, rate: (flaws.through_mp3(flaws.clipped(x), rate), rate),
            "Clipped, then resampled to 16 kHz": lambda x, rate: (at(flaws.clipped(x), rate, RATE), RATE),
            "White noise at 26 dB": lambda x, rate: (flaws.with_white_noise(x, 26), rate),
        }
        clean = [at(x, rate, RATE) for x, rate in voices]

        def row(name: str) -> tuple[str, ...]:
            flawed = [ways[name](*voice) for voice in voices]
            before = [at(x, rate, RATE) for x, rate in flawed]
            return name, scores(clean, before), scores(clean, (restored(*pair) for pair in flawed))

        table(["Full-band voices, PESQ / SI-SDR", "Input", "`restore`"], map(row, ways))

    def harm(self) -> None:
        sets = {name: flaws.as_recorded(self.data / name) for name in ("music", "other", "noise")}
        del sets["noise"]["cafe_1"]  # it holds speech
        sets["tones"] = flaws.tones()

        def row(name: str) -> tuple[object, ...]:
            changes = {
                clip: si_sdr(x, at(*MODEL.restore(x, rate), rate)[: len(x)]) for clip, (x, rate) in sets[name].items()
            }
            changed = [f"{clip} ({ratio:.0f} dB)" for clip, ratio in changes.items() if ratio < 99]
            return name, len(changes), ", ".join(changed) or "none"

        table(["Clean sound that is not speech", "Clips", "Changed, with SI-SDR"], map(row, sets))

    def beside(self) -> None:
        """Each clip of `music` is as loud as a mixture, and comes before it, after it or on another channel."""
        clips = [flaws.mono(path) for path in paths(self.data / "music")]
        jingles = [flaws.scaled(clip[: 5 * RATE], x, 0) for clip, x in zip(clips, self.noisy, strict=False)]
        clean, noisy = self.clean[: len(jingles)], self.noisy[: len(jingles)]
        ways = {
            "Before the speech": lambda m, x: np.split(restored(np.r_[m, x]), [len(m)]),
            "After the speech": lambda m, x: np.split(restored(np.r_[x, m]), [len(x)])[::-1],
            "On the other channel": lambda m, x: MODEL.restore(np.stack([m[: len(x)], x]), RATE)[0],
        }

        def row(name: str) -> tuple[str, ...]:
            music, speech = zip(*map(ways[name], jingles, noisy), strict=True)
            kept = np.array([si_sdr(m[: len(out)], out) for m, out in zip(jingles, music, strict=True)])
            return name, f"{np.sum(kept > 99)} of {len(kept)}", f"{kept.min():.1f}", scores(clean, speech)

        rows = [*map(row, ways), ("The speech alone", "", "", scores(clean, map(restored, noisy)))]
        table(["5 s of other sound", "Unchanged", "Lowest SI-SDR", "Speech, PESQ / SI-SDR"], rows)

    def diagnosis(self) -> None:
        sets = {"nothing": self.clean, "noise": self.noisy, "clipping": self.clipped, "dropouts": self.lossy}
        found = {name: [MODEL.score(x, RATE) for x in flawed] for name, flawed in sets.items()}
        found["VoiceBank's noise"] = [MODEL.score_file(path) for path in paths(self.data / "voicebank/noisy")]
        found["band"] = [MODEL.score(flaws.telephone(x), 8000) for x in self.clean]
        rows = ((name, *(f"{np.mean([f in s.flaws for s in found[name]]):.0%}" for f in FLAWS)) for name in found)
        table(["Files with", *(f"`{flaw}` named" for flaw in FLAWS)], rows)
        errors = [abs(score.snr_db - flaws.SNRS[index % 4]) for index, score in enumerate(found["noise"])]
        table(["Median error of `snr_db`, dB"], [[f"{np.median(np.nan_to_num(errors, nan=np.inf)):.1f}"]])

    def music(self) -> None:
        strings = flaws.mono(self.data / "other/strings.ogg")
        with tempfile.TemporaryDirectory() as folder:
            writing.write(Path(folder, "strings.wav"), from_array(strings[: 30 * RATE], RATE))
            own = AudioModel.train(folder, recipe="restoration")
        clean = strings[30 * RATE : 40 * RATE]
        # The sample of the noise is the last 2 s of its clip, which the mixture does not hold.
        clips = [(clip[: -2 * RATE], clip[-2 * RATE :]) for clip in flaws.noises(self.data)]
        clips = [flaws.scaled(np.r_[np.resize(head, len(clean)), tail], clean, 5) for head, tail in clips]
        cases = [(clean + clip[: len(clean)], clip[len(clean) :]) for clip in clips]
        ways = {
            "Input": lambda x, _: x,
            "Own prior": lambda x, _: restored(x, model=own),
            "Without the RBM": lambda x, _: without_rbm(x, model=own),
            "Own prior, `--noise`": lambda x, sample: restored(x, model=own, noise=sample),
            "That without the RBM": lambda x, sample: without_rbm(x, model=own, noise=sample),
            "Speech prior": lambda x, _: restored(x),
        } | {name: lambda x, _, peer=peer: peer(x) for name, peer in self.peers.items()}
        row = [f"{np.mean([si_sdr(clean, way(*case)) for case in cases]):.1f}" for way in ways.values()]
        table(["SI-SDR of strings at 5 dB", *ways], [["Mean over the noises", *row]])
        table(["Flaws named in the clean strings"], [[own.score(clean, RATE).flaws or "none"]])

    def speed(self) -> None:
        def rate(way: denoisers.Repair, inputs: list[np.ndarray]) -> float:
            best = min(seconds(lambda: [way(x) for x in inputs]) for _ in range(2))  # the first run compiles
            return sum(map(len, inputs)) / RATE / best

        def row(name: str, noisy: list[np.ndarray], clipped: list[np.ndarray]) -> tuple[str, ...]:
            ours, theirs = rate(restored, noisy), rate(denoisers.rnnoise, noisy)
            return name, f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}", f"{rate(restored, clipped):.0f}"

        joined = [np.concatenate(self.noisy)], [flaws.clipped(np.concatenate([x / abs(x).max() for x in self.clean]))]
        rows = row("Pieces of 5 s", self.noisy, self.clipped), row("One file of 2 minutes", *joined)
        table(["Times real time", "Denoising", "RNNoise", "Ratio", "Declipping"], rows)

    def picture(self) -> None:
        """The README's."""
        damaged = demonstration.damaged(read(DATA / "sample/ru_0003.flac")[0][:, 6000:70_000], RATE).whole()
        view = of_paper(n_fft=512, hop_length=128)
        spectra = np.abs(view.stft.forward(np.concatenate([damaged, MODEL.restore(damaged, RATE)[0]])))
        titles = (
            "Hiss, hum, clipping and drop-outs, in a voice and a language that the model has not met",
            "After gammabm restore",
        )
        plots.save(
            "docs/figures/repair.png", plots.spectrograms(dict(zip(titles, spectra, strict=True)), plots.Grid.of(view))
        )


if __name__ == "__main__":
    parts = ["noise", "gains", "wide", "damage", "voices", "harm", "beside", "diagnosis", "music", "speed", "picture"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora; see docs/results.md")
    parser.add_argument("gtcrn", type=Path, help="the weights of the streaming GTCRN, as an ONNX file")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    benchmark = Benchmark(arguments.data, arguments.gtcrn)
    for part in arguments.only:
        getattr(benchmark, part)()
