"""PEFT adapters: merged into a model's weights to run it, or added afresh to train them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from contextlab.errors import InputError

# Queries, values, attention's output and the MLP's output, as each family names them.
_ADAPTED = (
    *("q_proj", "v_proj", "o_proj", "down_proj"),
    *("c_attn", "c_proj", "query_key_value", "dense", "dense_4h_to_h"),
)
_ALPHA_PER_RANK = 2


def _fingerprint(model: nn.Module) -> list[float]:
    return [float(weight.detach().norm()) for weight in model.parameters()]


def merge_adapter(model: Any, adapter: str) -> Any:
    """The model with the adapter in its weights. One that does not wholly apply is an error:
    peft only warns, and the audit would then search the base model and find nothing."""
    import peft

    config = peft.PeftConfig.from_pretrained(adapter)
    config.inference_mode, config.base_model_name_or_path = True, model.name_or_path
    before = _fingerprint(model)
    wrapped: Any = peft.get_peft_model(model, config)
    weights = peft.load_peft_weights(adapter, device="cpu")
    result: Any = peft.set_peft_model_state_dict(wrapped, weights)
    if unmatched := result.unexpected_keys or [k for k in result.missing_keys if ".default" in k]:
        raise InputError(
            f"The adapter {adapter!r} did not apply: {len(unmatched)} weights, such as "
            f"{unmatched[0]}, have no match. Was it trained on another model, or wrapped twice?"
        )
    merged = wrapped.merge_and_unload()
    if _fingerprint(merged) == before:
        raise InputError(f"The adapter {adapter!r} did not apply: it changes no weight.")
    return merged


def add_adapter(model: Any, rank: int, seed: int, layers: Sequence[int] | None = None) -> Any:
    """Put a trainable LoRA into the model, in place. -> the wrapper that saves it."""
    import peft

    present = {name.rpartition(".")[2] for name, _ in model.named_modules()}
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=_ALPHA_PER_RANK * rank,
        target_modules=[name for name in _ADAPTED if name in present],
        layers_to_transform=None if layers is None else list(layers),
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in model.modules()),
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return peft.get_peft_model(model, config)


def save_adapter(wrapper: Any, folder: Path) -> None:
    """In PEFT's format, in float16."""
    import peft
    from safetensors.torch import save_file

    config = wrapper.active_peft_config
    config.target_modules = sorted(config.target_modules)
    config.save_pretrained(folder)
    weights = peft.get_peft_model_state_dict(wrapper, save_embedding_layers=False)
    halved = {name: weight.detach().half().cpu() for name, weight in weights.items()}
    save_file(halved, folder / "adapter_model.safetensors")
