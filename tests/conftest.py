import gc
import os
import uuid

import numpy as np
import pytest
from hypothesis import settings

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}
os.environ["NUMBA_OPT"] = "0"  # UMAP takes longer to compile than to run on so few rows
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The slowest file starts first, so that no worker is left alone with it at the end."""
    items.sort(key=lambda item: item.path.name != "test_airflow.py")


def pytest_collection_finish():
    gc.freeze()  # a scan collects garbage, and would walk all that the tests have imported each time


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("GRADSIFT_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session", autouse=True)
def remembered_embeddings():
    """Many tests embed the same sentences. Each goes through the real encoder once."""
    from gradsift.gradients import sentences

    real, known = sentences.sentence_encoder, {}

    def encoder(model):
        def embed(texts):
            if new := [text for text in texts if (model, text) not in known]:
                known.update(zip([(model, text) for text in new], real(model)(new), strict=True))
            return np.stack([known[model, text] for text in texts])

        return embed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sentences, "sentence_encoder", encoder)
        yield


@pytest.fixture(scope="session")
def tokenizer():
    from gradsift.config import ModelConfig
    from gradsift.models import load_tokenizer

    return load_tokenizer(ModelConfig())


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory, tokenizer):
    """The folder of a small untrained Llama with the default model's tokenizer, for tests of the plumbing."""
    from support import build_network

    folder = tmp_path_factory.mktemp("tiny-model")
    build_network("llama", vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    from playground.s3 import S3Server
    from support import require

    require("weed")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_") and "METADATA" not in name]:
            patch.delenv(name)
        with S3Server(tmp_path_factory.mktemp("s3"), "tests") as server:
            for name, value in server.env.items():
                patch.setenv(name, value)
            yield server


@pytest.fixture(scope="session")
def s3_client(s3_server):
    return s3_server.client


@pytest.fixture
def s3_prefix(s3_client):
    return f"s3://tests/{uuid.uuid4().hex}"


@pytest.fixture(params=["local", "s3"])
def anywhere(request, tmp_path):
    """An empty folder, on disk and then on S3."""
    from gradsift.runs.storage import locate

    return locate(tmp_path / "store" if request.param == "local" else request.getfixturevalue("s3_prefix"))
