"""Writing a base store's clips as waveforms."""

import itertools
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from augworth.errors import AugworthError, DamagedError
from augworth.prepare.blocks import Decoder, ProgressCallback, cut_blocks
from augworth.prepare.contents import Contents, Sound, UnreadableError, shuffle_key
from augworth.prepare.dataset import Dataset
from augworth.prepare.decode.audio import AudioKeys, log_mel, mel_filters
from augworth.prepare.guard import RawData, close_journal, guarded, notes_folder
from augworth.prepare.memo import memo, recall
from augworth.prepare.statistics import merge, moments
from augworth.prepare.workspace import Workspace, shared_workspace
from augworth.store.base import BaseStore
from augworth.store.files import write_text
from augworth.store.identity import digest
from augworth.store.waveforms import SoundFormat, WaveformAttributes, Waveforms


def prepare_waveforms(
    dataset: Dataset,
    specs: Mapping[Path, dict[str, Any]],
    *,
    cache: Path,
    workers: int,
    progress: ProgressCallback | None = None,
) -> None:
    """Add their waveforms to those of a dataset's base stores where they are missing or damaged."""
    raw = RawData(dataset, list(specs.values()), cache)
    with shared_workspace(len(specs), cache, workers, progress) as workspace:
        for path, spec in specs.items():
            waveforms = Waveforms(BaseStore(path))
            waveforms.marker.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(waveforms.marker.with_name("prepare.lock")):
                if _is_intact(Waveforms(waveforms.base)):
                    continue
                with guarded(waveforms.path, raw):
                    # Looking for copies would leave spectrograms among the decoded clips.
                    contents = dataset.store_contents(spec, notes_folder(path), Workspace(cache, workers))
                    _write(waveforms, contents, workspace)
                close_journal(waveforms.path)
                write_text(waveforms.marker, "")


def few_clips(dataset: Dataset, count: int, cache: Path) -> tuple[SoundFormat, np.ndarray]:
    """Up to `count` training clips as (clip, step), to try a transform on."""
    contents = dataset.contents(cache / digest(dataset.describe(cache)[0].spec))
    sound, clips = _sound(contents), list[np.ndarray]()
    for sample in sorted(contents.samples, key=lambda sample: shuffle_key(sample.source, "order")):
        if sample.split == "train" and len(clips) < count:
            with suppress(UnreadableError):
                clips.append(sound.read(sample.location))
    return sound.format, np.array(clips)


def stored_features(base: BaseStore) -> WaveformAttributes:
    """How a store of sound files took and normalised its spectrograms. It need not have its waveforms."""
    waveforms, spec, notes = Waveforms(base), base.attributes.spec, notes_folder(base.path)
    if waveforms.marker.exists():
        return waveforms.attributes
    seconds, bands = spec.get("seconds") or recall(notes / "seconds.memo"), recall(notes / "bands.memo")
    if not (seconds and bands):
        raise DamagedError(f"{notes} has lost its files. Delete {base.path}, and run the study again.")
    keys = AudioKeys.model_validate({key: spec[key] for key in AudioKeys.model_fields})
    return WaveformAttributes(sound=keys.sound_format(seconds), band_mean=bands[0], band_std=bands[1])


def _sound(contents: Contents) -> Sound:
    if contents.sound is None:
        raise AugworthError("Ops on the waveform need a dataset of sound files, such as an `audio_folder`.")
    return contents.sound


def _is_intact(waveforms: Waveforms) -> bool:
    if not waveforms.marker.exists():
        return False
    try:
        waveforms.mel_filters()
        for split, size in waveforms.base.attributes.facts.sizes.items():
            for rows in waveforms.blocks(size):
                waveforms.take(split, rows)
    except DamagedError:
        return False
    return True


def _write(waveforms: Waveforms, contents: Contents, workspace: Workspace) -> None:
    base, store, (sound, read) = waveforms.base, waveforms.store, _sound(contents)
    clips = workspace.reusing(
        Contents(
            sound.form,
            contents.samples,
            decode=lambda location: read(location)[:, None],
            follows_split=contents.follows_split,
        )
    )
    by_source = {sample.source: sample for sample in clips.samples}
    splits = {
        split: [by_source[source] for source in base.sources(split)] for split in base.attributes.facts.sizes
    }
    blocks = cut_blocks(splits, sound.form, sound.block_size)
    decoder = Decoder(clips, workspace.workers, workspace.progress)
    lacking = [block for block in blocks if not store.intact(block.array, (block.number,))]
    decoder.decode(lacking, lambda block, x: store.write(block.array, (block.number,), x))
    store.write(sound.filters, (0,), mel_filters(sound.sample_rate, sound.n_fft, sound.mels).numpy())

    def measure() -> list[list[float]]:
        features = log_mel(sound.sample_rate, sound.n_fft, sound.hop, sound.mels)
        train = (store.read(block.array, (block.number,)) for block in blocks if block.split == "train")
        bands = merge(
            [moments(features(clip[:, 0])[None], 1) for clip in itertools.chain.from_iterable(train)]
        )
        return [bands.mean.tolist(), bands.scale.tolist()]

    # Prepare has left them there, unless the store's notes were lost.
    mean, std = memo(notes_folder(base.path) / "bands.memo", measure)
    for array in {sound.filters, *(block.array for block in blocks)}:
        store.declare(array)
    store.write_attributes(WaveformAttributes(sound=sound, band_mean=mean, band_std=std).model_dump())
