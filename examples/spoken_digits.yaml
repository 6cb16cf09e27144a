# Augment the waveform or the spectrogram? It needs the Free Spoken Digit Dataset in data/fsdd/<digit>/<speaker>/.
#   snakemake --cores all --configfile examples/spoken_digits.yaml
run: [spoken_digits]

datasets:
  fsdd:
    type: audio_folder
    path: data/fsdd
    subfolders: group
    folds: 6
    train_size: 500
    sample_rate: 8000
    n_fft: 256
    hop: 192
    mels: 32
    seconds: 0.75

augmentations:
  waveform: [&gain {gain: {db: 12}}, &speed {speed: {amount: 0.15}}, &pitch {pitch_shift: {semitones: 2}}]
  spectrogram: [&roll {time_roll: {frames: 4}}, &masks {spec_augment: {warp: 3, frequency_mask: 6, time_mask: 6}}]
  both: [*gain, *speed, *pitch, *roll, *masks]

studies:
  spoken_digits:
    description: Spoken digits from 500 clips of five speakers, tested on the sixth. Each speaker is held out twice.
    datasets: [fsdd]
    models: [small_cnn]
    augmentations: [waveform, spectrogram, both]
    k: []
    seeds: 12
    augment_prob: 1
    train: {epochs: 32, batch_size: 50}
