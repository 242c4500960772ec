import huggingface_hub
import pytest

import keras_vreid as vreid
from keras_vreid.hub import PinnedWeights


class ProxyError(Exception):
    """As in the hub's HTTP client, this is no OSError."""


@pytest.mark.parametrize("error", [ProxyError("403 Forbidden"), ProxyError(), TimeoutError("slow")])
def test_a_failed_download_is_an_input_error(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(huggingface_hub, "snapshot_download", fail)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(vreid.InputError, match=f"hf://a/b cannot be .*{type(error).__name__}"):
        vreid.read_card("hf://a/b")
    with pytest.raises(vreid.InputError, match=r"a/b cannot be downloaded.*Offline"):
        PinnedWeights("a/b", "0" * 40, "").download()


def test_weights_with_another_checksum_are_refused(monkeypatch, tmp_path):
    (file := tmp_path / "model.safetensors").write_bytes(b"other")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: str(file))
    with pytest.raises(vreid.InputError, match="is damaged"):
        PinnedWeights("a/b", "0" * 40, "0" * 64).download()
