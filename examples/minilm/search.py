"""Ranks sentences by how near they are in meaning to a query, with embeddings from xrt-serve."""

import argparse
from collections.abc import Sequence
from typing import Any

import numpy as np
import tritonclient.http as triton
from tokenizers import Tokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def embeddings_of(address: str, sentences: Sequence[str]) -> Any:
    with triton.InferenceServerClient(address, network_timeout=600) as client:
        length = client.get_model_metadata("minilm")["inputs"][0]["shape"][1]
        tokenizer = Tokenizer.from_pretrained(NAME)
        tokenizer.enable_truncation(length)
        tokenizer.enable_padding(length=length)
        rows = tokenizer.encode_batch(sentences)
        ids = np.array([row.ids for row in rows], np.int32)
        mask = np.array([row.attention_mask for row in rows], bool)
        tensors = [
            triton.InferInput("input_ids", list(ids.shape), "INT32").set_data_from_numpy(ids),
            triton.InferInput("attention_mask", list(mask.shape), "BOOL").set_data_from_numpy(mask),
        ]
        return client.infer("minilm", tensors).as_numpy("embedding")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query")
    parser.add_argument("sentences", nargs="+", help="up to 7")
    parser.add_argument("--server", default="localhost:8000")
    arguments = parser.parse_args()

    embeddings = embeddings_of(arguments.server, [arguments.query, *arguments.sentences])
    cosines = embeddings[1:] @ embeddings[0]
    for cosine, sentence in sorted(zip(cosines, arguments.sentences, strict=True), reverse=True):
        print(f"{cosine:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
