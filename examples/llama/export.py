"""Exports a checkpoint of the Llama family as a language model for `xrt-serve` and `xrt chat`."""

import argparse
from pathlib import Path

from huggingface_hub import snapshot_download
from llama import Llama  # type: ignore[import-not-found]

import xrt
import xrt.language

DEFAULT_CONTEXT = 4096


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on Hugging Face, or a folder")
    add("--target", help="a GPU such as h100 (default: this machine's)")
    add("--slots", type=int, default=8, help="how many requests run at once (default: 8)")
    add("--context", type=int, help=f"tokens in each slot (default: the model's, up to {DEFAULT_CONTEXT})")
    add("--dtype", choices=["float16", "bfloat16", "float32"], default="float16", help="default: float16")
    add(
        "--attention",
        choices=["auto", "cudnn", "xla"],
        default="auto",
        help="auto: cuDNN's if it can be used",
    )
    add("--chat-template", type=Path, help="a Jinja file to use in place of the model's template")
    return parser.parse_args()


def fetch(model: str, *patterns: str) -> Path:
    return Path(model if Path(model).is_dir() else snapshot_download(model, allow_patterns=list(patterns)))


def export(arguments: argparse.Namespace) -> None:
    # The settings come first, so that a model of another kind is refused before its weights are downloaded.
    checkpoint = fetch(
        arguments.model, "*config.json", "tokenizer.json", "special_tokens_map.json", "*.jinja"
    )
    model = Llama(Llama.read_config(checkpoint), arguments.dtype, arguments.attention)
    context = min(model.longest_context, DEFAULT_CONTEXT) if arguments.context is None else arguments.context
    if context > model.longest_context:
        raise ValueError(f"--context is {context}, and the model reaches {model.longest_context}")
    xrt.language.export(
        model.forward,
        model.params(xrt.read_checkpoint(fetch(arguments.model, "model*.safetensors*"))),
        model.cache(arguments.slots, context),
        path=arguments.folder,
        tokenizer=checkpoint,
        slots=arguments.slots,
        context=context,
        target=arguments.target,
        chat_template=arguments.chat_template and arguments.chat_template.read_text(encoding="utf-8-sig"),
    )


if __name__ == "__main__":
    try:
        export(parse_arguments())
    except (OSError, ValueError) as error:
        raise SystemExit(f"export.py: {error}") from None
