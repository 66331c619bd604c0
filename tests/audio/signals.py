"""Test signals, and encoders for the formats that libsndfile cannot write."""

import io

import av
import numpy as np

RATE = 16000


def make_chirp(rate=RATE, seconds=4):
    time = np.arange(seconds * rate) / rate
    return 0.4 * np.sin(2 * np.pi * (200 + 150 * time) * time) * np.sin(np.pi * time / seconds)


def compute_snr_db(expected, actual):
    return 10 * np.log10(np.sum(expected**2) / (np.sum((expected - actual) ** 2) + 1e-30))


def find_aligned_snr_db(expected, actual):
    """The SNR at the best delay, for codecs whose encoder delay is not declared."""
    from scipy.signal import correlate

    actual = np.pad(actual, (0, 2048))
    delay = correlate(actual, expected, "valid").argmax()
    return compute_snr_db(expected, actual[delay : delay + len(expected)])


class _Pipe(io.BytesIO):
    def seekable(self):
        return False


def encode_audio(audio, container_format, codec, rate=RATE, *, pipe=False, **options):
    """Return the bytes of a file that holds `audio`, (samples,) or (samples, 2)."""
    output = _Pipe() if pipe else io.BytesIO()
    planes = np.ascontiguousarray(np.atleast_2d(audio.T), np.float32)
    layout = "mono" if len(planes) == 1 else "stereo"
    with av.open(output, "w", container_format, options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout, bit_rate=48000)
        frame = av.AudioFrame.from_ndarray(planes, "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        for packet in [*stream.encode(frame), *stream.encode(None)]:
            container.mux(packet)
    return output.getvalue()
