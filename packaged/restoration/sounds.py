"""Makes the sounds that the packaged restoration model learns from, as waveforms at 16 kHz."""

import subprocess
import tempfile
from pathlib import Path

import mido
import numpy as np
import pyworld
import soxr
from scipy import signal

from gammabm.audio.files import read

RATE = 16_000
Rng = np.random.Generator
_SCALES = [(0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), tuple(range(12))]
_VOCAL_PROGRAMS = (22, 40, 41, 42, 52, 53, 54, 56, 57, 59, 64, 65, 66, 67, 68, 70, 71, 73, 85, 91, 110, 111)
"""The General MIDI instruments that sound most like a voice."""
_DRUMS = 9


def mono(path: Path) -> np.ndarray:
    samples, rate = read(path)
    return soxr.resample(samples.mean(0), rate, RATE)


def played(rng: Rng, x: np.ndarray, octaves: tuple[float, float]) -> np.ndarray:
    """`x` at another speed, and at times with reverberation, clipping or lost packets."""
    x = soxr.resample(x, 2 ** rng.uniform(*octaves), 1, "LQ")
    if rng.random() < 0.35:
        x = reverberant(rng, x, longest=1)
    if rng.random() < 0.15:
        limit = np.abs(x).max() * 10 ** rng.uniform(-1.4, -0.3)
        x = x.clip(-limit, limit)
    if rng.random() < 0.12:
        packets = np.arange(len(x)) // rng.integers(80, 640)
        kept = rng.random(packets[-1] + 1) > rng.uniform(0.02, 0.35)
        x = x * kept[packets]
    return x


def reverberant(rng: Rng, x: np.ndarray, longest: float) -> np.ndarray:
    """`x` in a room whose reverberation time is at most `longest` seconds."""
    time = np.arange(RATE * longest) / RATE
    response = rng.normal(size=len(time)) * 10 ** (-3 * time / rng.uniform(0.15, longest))
    response[0] = np.linalg.norm(response) * 10 ** rng.uniform(-0.2, 0.8)
    return signal.oaconvolve(x, response.astype("f"))[: len(x)]


def varied(rng: Rng, speech: list[np.ndarray]) -> list[np.ndarray]:
    """More speech from this speech, which is in rooms and halls, or in higher, lower and livelier voices."""
    voices = [in_another_voice(rng, x) for x in speech[::10]]
    voices += [soxr.resample(x, 2 ** rng.uniform(0.1, 0.6), 1) for x in speech[1::10]]
    rooms = [reverberant(rng, x, longest=rng.choice([1, 2])) for x in speech + voices if rng.random() < 0.22]
    return voices + rooms


def other_noises(rng: Rng, recorded: list[np.ndarray], samples: list[np.ndarray]) -> list[np.ndarray]:
    """More noise: the recorded clips far higher or lower, clatter that is made of short samples, and birds."""
    shifted = [soxr.resample(x, 2 ** (rng.choice([-1, 1]) * rng.uniform(0.8, 1.8)), 1) for x in recorded[::2]]
    hits = [x for x in samples if len(x) < RATE] + [x[np.abs(x).argmax() :][: RATE // 5] for x in recorded[::4]]
    clatter = [reverberant(rng, _clatter(rng, hits), longest=1) for _ in range(80)]
    birds = [reverberant(rng, calls(rng, octaves=(10.6, 12.3)), longest=1) for _ in range(30)]
    return shifted + clatter + birds


def _clatter(rng: Rng, hits: list[np.ndarray], seconds: int = 5) -> np.ndarray:
    """A few sounds, each repeated at random moments, pitches and levels."""
    total = np.zeros((seconds + 3) * RATE, np.float32)
    chosen = rng.integers(len(hits), size=rng.integers(1, 5))
    octave = rng.uniform(-0.3, 1.2)
    for start in rng.integers(seconds * RATE, size=int(seconds * 2 ** rng.uniform(0.5, 3.8))):
        hit = soxr.resample(hits[rng.choice(chosen)], 2 ** (octave + rng.normal(0, 0.1)), 1, "LQ")
        total[start : start + len(hit)] += hit / (np.abs(hit).max() + 1e-9) * 10 ** rng.normal(0, 0.25)
    return total[: seconds * RATE]


def music(rng: Rng, soundfont: Path, n_pieces: int, seconds: int = 8) -> list[np.ndarray]:
    """Random pieces for one to five General MIDI instruments, which FluidSynth plays."""
    events = []
    for piece in range(n_pieces):
        start = piece * seconds
        events += [(start + time, message) for time, message in _piece(rng, seconds)]
        events += [(start + seconds - 0.005, mido.Message("control_change", channel=c, control=120)) for c in range(10)]
    track = mido.MidiTrack()
    now = 0
    for time, message in sorted(events, key=lambda event: event[0]):
        tick = round(960 * time)  # at MIDI's default tempo and resolution
        track.append(message.copy(time=tick - now))
        now = tick
    with tempfile.TemporaryDirectory() as folder:
        score, sound = Path(folder, "score.mid"), Path(folder, "sound.wav")
        mido.MidiFile(tracks=[track]).save(score)
        subprocess.run(["fluidsynth", "-niq", "-C0", "-r", str(RATE), "-F", sound, soundfont, score], check=True)
        return np.split(mono(sound)[: n_pieces * seconds * RATE], n_pieces)


def _piece(rng: Rng, seconds: float) -> list[tuple[float, mido.Message]]:
    beat = 60 / rng.uniform(55, 190)
    scale = _notes(rng)
    channels = list(range(rng.choice([1, 1, 2, 3, 4])))
    if rng.random() < 0.4:
        channels = [_DRUMS, *channels[rng.integers(2) :]]
    events = []
    for channel in channels:
        program = rng.choice(_VOCAL_PROGRAMS) if rng.random() < 0.35 else rng.integers(128)
        if channel != _DRUMS:
            events.append((0, mido.Message("program_change", channel=channel, program=program)))
        events.append((0, mido.Message("control_change", channel=channel, control=1, value=rng.choice([0, 60, 127]))))
        events.append((0, mido.Message("control_change", channel=channel, control=91, value=rng.integers(128))))
        lengths = beat * rng.choice([0.25, 0.5, 0.5, 1, 1, 2, 4], 2 if channel == _DRUMS else 3)
        kit = np.r_[36, 38, 42, rng.integers(35, 82, 3)][rng.integers(4) :]
        chord = [0, 2, 4][: rng.choice([1, 1, 2, 3])]
        held, rests, bend = rng.uniform(0.4, 1.05), rng.uniform(0, 0.3), rng.choice([0, 0, 3000])
        degree = np.searchsorted(scale, rng.integers(36, 80))
        time = 0.01
        while time < seconds - 0.1:
            length = rng.choice(lengths)
            degree = np.clip(degree + rng.integers(-3, 4), 0, len(scale) - 5)
            notes = rng.choice(kit, 2) if channel == _DRUMS else scale[degree + np.array(chord)]
            for note in notes if rng.random() > rests else []:
                on = mido.Message("note_on", channel=channel, note=note, velocity=rng.integers(55, 125))
                events += [(time, on), (min(time + held * length, seconds - 0.01), on.copy(velocity=0))]
            for step, pitch in enumerate(np.linspace(rng.normal(0, bend), 0, 6 if bend else 1).clip(-8000, 8000)):
                events.append((time + 0.015 * step, mido.Message("pitchwheel", channel=channel, pitch=int(pitch))))
            time += length
    return events


def _notes(rng: Rng) -> np.ndarray:
    """The MIDI notes of a random scale."""
    notes = np.arange(28, 100)
    return notes[np.isin((notes + rng.integers(12)) % 12, _SCALES[rng.integers(len(_SCALES))])]


def in_another_voice(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """The same speech at another pitch and with a flatter or livelier intonation, or at times whispered."""
    pitch, envelope = _analysed(speech)
    octaves = np.log2(pitch.clip(1) / np.median(pitch[pitch > 0])).clip(-0.8, 0.8)
    hertz = 2 ** (rng.uniform(6.2, 8.6) + rng.uniform(0.5, 2.2) * octaves)
    voiced = (pitch > 0) & (rng.random() > 0.08)
    return _synthesised(rng, np.where(voiced, hertz, 0), envelope)


def sung(rng: Rng, speech: np.ndarray) -> np.ndarray:
    """The words of `speech` on a melody, with each vowel drawn out, through the WORLD vocoder."""
    pitch, envelope = _analysed(speech)
    level = envelope.sum(1)
    vowel = (pitch > 0) & (level > 0.3 * np.median(level[pitch > 0]))
    durations = np.where(vowel, rng.uniform(1.5, 5), 1)
    source = np.searchsorted(np.cumsum(durations), np.arange(int(durations.sum()) - 1))

    scale = _notes(rng)
    beats = rng.uniform(18, 45) * rng.choice([1, 1, 2, 3], len(source) // 18 + 1)
    steps = np.cumsum(rng.integers(-2, 3, len(beats))).clip(-5, 5)
    melody = scale[np.searchsorted(scale, rng.integers(48, 74)) + steps]
    notes = melody[np.searchsorted(np.cumsum(beats), np.arange(len(source)))].astype(float)
    glide = np.hanning(rng.integers(4, 16))
    notes = np.convolve(notes - 60, glide / glide.sum(), "same") + 60
    notes += rng.uniform(0, 0.6) * np.sin(np.arange(len(notes)) * rng.uniform(0.3, 0.42))
    notes += _curve(rng, len(notes), len(notes) // 12) * rng.uniform(0.05, 0.3)
    hertz = np.where(pitch[source] > 0, 440 * 2 ** ((notes - 69) / 12), 0)
    return _synthesised(rng, hertz, envelope[source])


def _analysed(speech: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pitch, which is 0 where there is none, and the spectral envelope, every 10 ms."""
    x = speech.astype(float)
    pitch, times = pyworld.dio(x, RATE, frame_period=10)
    return pitch, pyworld.cheaptrick(x, pitch, times, RATE)


def _synthesised(rng: Rng, hertz: np.ndarray, envelope: np.ndarray) -> np.ndarray:
    breath = np.linspace(0.01, rng.uniform(0.1, 0.9), envelope.shape[1])
    aperiodicity = np.where(hertz[:, None] > 0, breath, 1)
    return pyworld.synthesize(hertz, envelope, aperiodicity, RATE, 10).astype("f")


def tones(rng: Rng, seconds: int = 7) -> np.ndarray:
    """Steady tones, pairs of them, beeps, dialling, sirens and sweeps."""
    time = np.arange(seconds * RATE) / RATE
    period = 2 ** rng.uniform(-3.5, 1.5)
    count = (time // period).astype(int)
    total = np.zeros(len(time))
    for _ in range(rng.integers(1, 4)):
        octaves = [
            np.zeros(1),
            rng.normal(0, 0.3, count[-1] + 1)[count],
            rng.uniform(0, 0.7) * np.sin(2 * np.pi * time / period),
            rng.uniform(-4, 4) * (time / (4 * period) % 1 - 0.5),
        ][rng.integers(4)]
        hertz = np.broadcast_to(2 ** (rng.uniform(6, 12.5) + octaves), time.shape).clip(max=7900)
        wave = [np.sin, np.sin, signal.square, signal.sawtooth][rng.integers(4)]
        total += wave(2 * np.pi * np.cumsum(hertz) / RATE)
    duty = rng.uniform(0.2, 1.5)
    return (total * (time / period % 1 < duty)).astype("f")


def calls(rng: Rng, seconds: int = 7, octaves: tuple[float, float] = (6.5, 12)) -> np.ndarray:
    """Harmonic glides through fixed resonances, like the barks, howls and chirps of animals."""
    octave, length = rng.uniform(*octaves), 2 ** rng.uniform(-3.5, 1)
    roughness = rng.choice([0.01, 0.1, 0.6])
    parts = []
    while sum(map(len, parts)) < seconds * RATE:
        count = int(RATE * length * 2 ** rng.normal(0, 0.4)) + 99
        hertz = 2 ** (octave + rng.uniform(0.03, 0.35) * _curve(rng, count, rng.integers(2, 6)))
        phase = 2 * np.pi * np.cumsum(hertz) / RATE
        harmonics = np.arange(1, max(2, min(25, 7900 // hertz.max())))[:, None]
        call = (np.sin((harmonics * phase).astype("f")) / harmonics).sum(0) + roughness * rng.normal(size=count)
        parts += [call * np.hanning(count) ** rng.uniform(0.2, 1), np.zeros(int(count * rng.exponential(1)))]
    x = np.concatenate(parts)
    resonances = [signal.iirpeak(rng.uniform(300, 4000), rng.uniform(1, 8), RATE) for _ in range(3)]
    return sum(signal.lfilter(*resonance, x) for resonance in resonances).astype("f")


def _curve(rng: Rng, length: int, n_knots: int) -> np.ndarray:
    return np.interp(np.linspace(0, n_knots - 1, length), np.arange(n_knots), rng.normal(size=n_knots))
