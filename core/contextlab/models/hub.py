"""Loading from the Hugging Face Hub or a folder, with progress and readable failures."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import model_info, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, HFValidationError
from tqdm import tqdm

from contextlab.errors import InputError, first_line
from contextlab.models.adapters import merge_adapter
from contextlab.models.kernels import accelerate
from contextlab.progress import Report

DOWNLOADING = "Downloading"
_MODEL_FILES = ["*.json", "*.txt", "*.jinja", "*.model", "model*.safetensors", "adapter*"]
_OTHER_FORMATS = ["*/*"]


def pick_device() -> tuple[torch.device, torch.dtype]:
    """A CUDA GPU if there is one, in bfloat16 if it is native there; otherwise CPU float32."""
    if not torch.cuda.is_available():
        return torch.device("cpu"), torch.float32
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.device("cuda"), torch.bfloat16 if native else torch.float32


@contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    """Turn the many ways in which a load can fail into one message."""
    try:
        yield
    except InputError:
        raise
    except GatedRepoError as error:
        raise InputError(
            f"The {kind} {name!r} is gated. Accept its licence on its Hugging Face page, "
            "then run `hf auth login`."
        ) from error
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"The {kind} {name!r} needs to run code from its repository. Only an infiller may, "
                "and only with your yes: --trust-remote-code, or the box under Helpers."
            ) from error
        raise InputError(
            f"Could not load the {kind} {name!r}: {first_line(error)} "
            "Check the name or folder, and the network if it has not been downloaded yet."
        ) from error


def _memory_needed(name: str) -> int:
    """Bytes for the weights, from the Hub's count of them. Zero if it gives none."""
    try:
        counted = model_info(name, expand=["safetensors"]).safetensors
    except HfHubHTTPError:
        return 0  # The download itself will say what is wrong.
    return counted.total * pick_device()[1].itemsize if counted else 0


def _check_memory(name: str, needed: int) -> None:
    import psutil  # A bare GPU machine may lack it, and downloads nothing.

    on_gpu = pick_device()[0].type == "cuda"
    there = torch.cuda.mem_get_info()[1] if on_gpu else psutil.virtual_memory().total
    if needed > there:
        raise InputError(
            f"{name} needs {needed / 1e9:.1f} GB, and this {'GPU' if on_gpu else 'machine'} has "
            f"{there / 1e9:.1f} GB. Nothing was downloaded. Choose a smaller model."
        )


def _download(name: str, report: Report) -> None:
    """Fetch a model that is not on disk yet, reporting bytes as they arrive."""

    class Bar(tqdm):  # type: ignore[misc]
        def display(self, msg: str | None = None, pos: int | None = None) -> None:
            # A bar draws itself once more when it is collected, which may be in mid-run.
            if going and self.unit == "B" and self.total:
                size = f"{self.n / 1e6:,.0f} of {self.total / 1e6:,.0f} MB"
                report(f"{DOWNLOADING} {name}: {size}", min(self.n / self.total, 1.0))

    going = True
    report(f"{DOWNLOADING} {name}", None)
    if needed := _memory_needed(name):
        _check_memory(name, needed)
        report(f"{DOWNLOADING} {name}: it will need {needed / 1e9:.1f} GB of memory", None)
    snapshot_download(
        name, allow_patterns=_MODEL_FILES, ignore_patterns=_OTHER_FORMATS, tqdm_class=Bar
    )
    going = False


def _cached(name: str, file: str) -> str | None:
    found = try_to_load_from_cache(name, file)
    return found if isinstance(found, str) else None


def _on_disk(name: str) -> bool:
    """Whether it is whole, so that loading need not wait for a network that may be off."""
    if Path(name).is_dir():
        return True
    index = _cached(name, "model.safetensors.index.json")
    weights = (
        json.loads(Path(index).read_bytes())["weight_map"].values()
        if index
        else ["model.safetensors"]
    )
    return all(_cached(name, file) for file in {"config.json", "tokenizer.json", *weights})


def revision(name: str) -> str:
    """The commit that a Hub id stands for on this machine, or else `local`."""
    with suppress(HFValidationError):
        if not Path(name).is_dir() and (config := _cached(name, "config.json")):
            return Path(config).parent.name
    return "local"


def pretrained(
    auto_class: Any,
    name: str,
    report: Report,
    remote_code: bool = False,
    adapters: Sequence[str] = (),
) -> tuple[Any, Any]:
    """A frozen model on the best device, with any adapters merged in, and its tokenizer."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device, dtype = pick_device()
    with loading("model", name):
        if not _on_disk(name):
            _download(name, report)
        report(f"Loading {name}", None)
        options: dict[str, Any] = {"trust_remote_code": remote_code}
        options["local_files_only"] = _on_disk(name) and not remote_code
        config = transformers.AutoConfig.from_pretrained(name, **options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        if getattr(config, "activation_function", None) == "gelu_new":
            config.activation_function = "gelu_pytorch_tanh"  # the same function, fused
        # The look for an adapter beside the model has settings of its own.
        options["adapter_kwargs"] = {"local_files_only": options["local_files_only"]}
        model = auto_class.from_pretrained(name, config=config, dtype=dtype, **options)
    for adapter in adapters:
        with loading("adapter", adapter):
            model = merge_adapter(model, adapter)
    model.to(device).eval().requires_grad_(False)
    accelerate(model)
    return model, tokenizer
