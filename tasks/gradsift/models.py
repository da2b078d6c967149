"""Pinning and loading Hugging Face models, and choosing where and how precisely they run."""

import copy
import errno
import gc
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import is_offline_mode, resolve_revision
from huggingface_hub.errors import LocalEntryNotFoundError, RevisionResolutionError
from huggingface_hub.utils.tqdm import enable_progress_bars
from tokenizers import Tokenizer

from gradsift.config import ModelConfig, Precision
from gradsift.errors import InputError, StorageError
from gradsift.loans import LOANS

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def pin_revision(model: ModelConfig) -> str:
    """Return the Hub commit, or for a local folder a hash of its files."""
    if model.name in LOANS:
        return LOANS[model.name].revision()
    folder = Path(model.name)
    if not folder.is_dir():
        with _loading(model):
            return str(resolve_revision(model.name, revision=model.revision).resolved)
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def choose_device(model: ModelConfig) -> torch.device:
    if model.device == "cuda" and not torch.cuda.is_available():
        raise InputError("model.device: cuda was asked for, but no GPU is visible")
    if model.device == "auto" and os.environ.get("GRADSIFT_REQUIRE_GPU") and not torch.cuda.is_available():
        raise StorageError("this task was given a GPU, but CUDA cannot start; check the node's driver")
    if model.device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def choose_precision(model: ModelConfig) -> Precision:
    if model.precision != "auto":
        return model.precision
    if choose_device(model).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        native = bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
    return "bf16" if native else "fp32"


@lru_cache(maxsize=2)
def load_tokenizer(model: ModelConfig) -> Any:
    with _loading(model):
        loan = LOANS.get(model.name)
        # A copy, since calling a tokenizer resets its truncation and padding.
        tokenizer = (
            copy.deepcopy(loan.tokenizer)
            if loan
            else transformers.AutoTokenizer.from_pretrained(model.name, **_source(model))
        )
    if not tokenizer.is_fast or tokenizer.eos_token is None:
        raise InputError(f"model {model.name}: its tokenizer must give character offsets and have an EOS token")
    return tokenizer


def load_model(model: ModelConfig) -> Any:
    if model.name in LOANS:
        return LOANS[model.name].working_copy()
    gc.collect()  # a model that was trained in this process lives on in a cycle, with its GPU memory
    with _loading(model):
        network, report = transformers.AutoModelForCausalLM.from_pretrained(
            model.name,
            dtype=DTYPES[choose_precision(model)],
            **_placement(model),
            use_safetensors=True,
            output_loading_info=True,
            **_source(model),
        )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"model {model.name}: not a whole causal language model: it has no weights for {missing[0]}")
    return network.eval().requires_grad_(False)


def load_encoder(model: ModelConfig) -> tuple[Any, Any]:
    """Return a sentence encoder's tokenizer and network."""
    with _loading(model):
        # The bare tokenizer, which loads a multilingual vocabulary several times faster than `AutoTokenizer`.
        tokenizer = Tokenizer.from_file(
            transformers.utils.cached_file(model.name, "tokenizer.json", revision=model.revision)
        )
        network = transformers.AutoModel.from_pretrained(
            model.name, dtype=torch.float32, device_map=choose_device(model), use_safetensors=True, **_source(model)
        )
    return tokenizer, network.eval().requires_grad_(False)


def architectures(model: ModelConfig) -> list[str]:
    with _loading(model):
        return transformers.AutoConfig.from_pretrained(model.name, **_source(model)).architectures or []


def load_text_model(model: ModelConfig, kind: str, new_head: bool = False, **options: Any) -> tuple[Any, Any]:
    """Return an encoder's tokenizer, and its network as the transformers class `kind` loads it."""
    with _loading(model):
        tokenizer = transformers.AutoTokenizer.from_pretrained(model.name, **_source(model))
        network, report = getattr(transformers, kind).from_pretrained(
            model.name,
            dtype=DTYPES[choose_precision(model)],
            device_map=choose_device(model),
            use_safetensors=True,
            output_loading_info=True,
            ignore_mismatched_sizes=new_head,
            **_source(model),
            **options,
        )
    if not new_head and (missing := sorted(report["missing_keys"])):
        raise InputError(f"model {model.name}: not trained for this job: it has no weights for {missing[0]}")
    if not tokenizer.is_fast or tokenizer.pad_token is None:
        raise InputError(f"model {model.name}: its tokenizer must give character offsets and have a padding token")
    return tokenizer, network.eval().requires_grad_(False)


def window_size(model: ModelConfig, network: Any, tokenizer: Any = None) -> int:
    """Give an encoder's tokenizer too: RoBERTa has two positions that it cannot use."""
    architecture = network.config.get_text_config()
    limits = (getattr(architecture, name, None) for name in ("max_position_embeddings", "max_seq_len"))
    return min([model.window, *filter(None, limits), *([tokenizer.model_max_length] if tokenizer else ())])


def _placement(model: ModelConfig) -> dict[str, Any]:
    if model.gpus == 1 or choose_device(model).type == "cpu":
        return {"device_map": choose_device(model)}
    if torch.cuda.device_count() < model.gpus:
        raise InputError(f"model.gpus is {model.gpus}, but {torch.cuda.device_count()} GPUs are visible")
    return {"device_map": "balanced", "max_memory": {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in range(model.gpus)}}


def gpu_groups(model: ModelConfig) -> list[str]:
    """Return a value of `CUDA_VISIBLE_DEVICES` for each copy of the model that this machine can run at once."""
    count = 0 if model.name in LOANS or choose_device(model).type == "cpu" else torch.cuda.device_count()
    names = (os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))).split(",")[:count]
    return [",".join(names[at : at + model.gpus]) for at in range(0, count - model.gpus + 1, model.gpus)]


def _source(model: ModelConfig) -> dict[str, Any]:
    return {"revision": model.revision, "trust_remote_code": model.trust_remote_code}


def _may_pass(error: BaseException | None) -> bool:
    """Tell whether the Hub or the disk failed, anywhere in the chain of errors that transformers wraps them in."""
    if error is None or is_offline_mode():
        return False
    if status := getattr(getattr(error, "response", None), "status_code", 0):
        return bool(status == 429 or status >= 500)
    unreachable = isinstance(error, RevisionResolutionError | LocalEntryNotFoundError)
    return unreachable or getattr(error, "errno", 0) == errno.ENOSPC or _may_pass(error.__cause__)


@contextmanager
def _loading(model: ModelConfig) -> Iterator[None]:
    """Silence transformers for the while, but for a download's progress on a terminal."""
    verbosity, had_bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if had_bars and sys.stderr.isatty():
        enable_progress_bars()
    try:
        yield
    except (OSError, ValueError, RevisionResolutionError) as error:
        cause = " ".join(str(error).split())[:400]
        kind = StorageError if _may_pass(error) else InputError
        raise kind(f"model {model.name}: cannot be loaded from a folder or the Hub: {cause}") from None
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()
