"""Whisper's own options, and its usual drafter."""

import pytest
import torch
import transformers

import spec_kernels as sk

NAME = "openai/whisper-tiny"
OPTIONS = {"max_new_tokens": 8, "language": "en"}


@pytest.fixture(scope="module")
def whisper():
    return transformers.WhisperForConditionalGeneration.from_pretrained(NAME)


@pytest.fixture(scope="module")
def features():
    tone = torch.sin(torch.arange(16000) * 0.2).numpy()
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(NAME)
    return extractor(tone, sampling_rate=16000, return_tensors="pt").input_features


def test_a_decoder_alone_drafts_from_the_targets_encoder(whisper, features):
    draft = transformers.WhisperForCausalLM.from_pretrained(NAME)
    options = OPTIONS | {"suppress_tokens": [], "begin_suppress_tokens": [], "eos_token_id": 0}
    stats = sk.generate(whisper, input_features=features, draft=draft, depth=3, **options).stats
    assert stats.accepted == stats.drafted > 0


def test_its_config_and_its_way_to_sample_count(whisper, features, monkeypatch):
    sampled, greedy = (
        sk.generate(whisper, input_features=features, **OPTIONS, do_sample=own).sequences
        for own in (True, False)
    )
    assert sampled.equal(greedy)
    monkeypatch.setattr(whisper.generation_config, "return_timestamps", True, raising=False)
    with pytest.raises(ValueError, match="return_timestamps=True is not supported"):
        sk.generate(whisper, input_features=features, **OPTIONS)


@pytest.mark.parametrize(
    "thresholds",
    [{"logprob_threshold": -1.0}, {"logprob_threshold": 0.0, "no_speech_threshold": 1e-9}],
    ids="+".join,
)
def test_thresholds_give_transformers_tokens(whisper, features, thresholds):
    options = OPTIONS | thresholds | {"temperature": 0.0}
    expected = whisper.generate(features, **options)
    assert bool(expected.numel()) == (len(thresholds) == 1)
    assert whisper.generate(features, custom_generate=sk.custom_generate, **options).equal(expected)
    if len(thresholds) == 1:
        found = sk.generate(whisper, input_features=features, **options).sequences
        assert found[:, 4:][:, : expected.shape[1]].equal(expected)
    else:
        with pytest.raises(ValueError, match=r"no_speech_threshold.*custom_generate"):
            sk.generate(whisper, input_features=features, **options)
