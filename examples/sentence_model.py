"""A sentence model in ONNX form, for `embeddings.py`. It knows nothing of podreduce."""

from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

FILES = ["tokenizer.json", "onnx/model.onnx"]


class SentenceModel:
    def __init__(self, name):
        """`name` is a model on Hugging Face, or a folder that holds its files."""
        folder = name if Path(name).is_dir() else snapshot_download(name, allow_patterns=FILES)
        self.tokenizer = Tokenizer.from_file(f"{folder}/{FILES[0]}")
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(256)
        on_gpu = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
        provider = "CUDAExecutionProvider" if on_gpu else "CPUExecutionProvider"
        self.session = onnxruntime.InferenceSession(f"{folder}/{FILES[1]}", providers=[provider])

    def encode(self, texts):
        """The mean of each text's token vectors, scaled to length 1."""
        encoded = self.tokenizer.encode_batch(texts)
        ids = np.array([each.ids for each in encoded])
        mask = np.array([each.attention_mask for each in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (self.session.run(None, inputs)[0] * mask[..., None].astype("float32")).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)
