"""Signal processing: the STFT, the front end, phase recovery, and the loop that streams spectra."""
