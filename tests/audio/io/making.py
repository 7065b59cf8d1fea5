"""Makes audio files as other programs would, and reads what they say about themselves."""

import av
import numpy as np

RATE = 16_000


def noise(channels=1, length=5001, bits=16):
    """Samples that reach both ends of the range of `bits`."""
    half = 2 ** (bits - 1)
    integers = np.random.default_rng(0).integers(-half, half, (channels, length))
    integers[0, :2] = -half, half - 1
    return (integers / half).astype(np.float32)


def make(path, samples, codec="pcm_s16le", *, layout="mono", tags=(), rate=RATE, form=None, stream=(), **settings):
    """`stream` has the settings of the stream. `late` maps the index of a packet to the seconds that it is late."""
    late, tracks = settings.pop("late", lambda _: 0), settings.pop("tracks", 1)
    with av.open(str(path), "w", form, container_options=settings) as out:
        out.metadata.update(tags)
        for track in [out.add_stream(codec, rate, layout=layout, **dict(stream)) for _ in range(tracks)]:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            for index, packet in enumerate([*track.encode(frame), *track.encode(None)]):
                if packet.pts is not None:
                    packet.pts = packet.dts = packet.pts + round(late(index) / packet.time_base)
                out.mux(packet)
    return path


def facts(path):
    """The container, the codec, the layout and the tags."""
    with av.open(str(path)) as container:
        codec = container.streams.audio[0].codec_context
        return container.format.name, codec.name, codec.layout.name, dict(container.metadata)
