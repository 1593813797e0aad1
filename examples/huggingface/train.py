"""An ordinary Hugging Face Trainer script, with its default logging and nothing for shakedown.

It trains a tiny GPT-2 on random tokens, on CPUs, and downloads nothing. Start it with torchrun, or
with torchrun's variables set. It resumes from the newest checkpoint in its output folder.
"""

import argparse
import os
import time
from typing import Any

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments
from transformers.trainer_utils import get_last_checkpoint

VOCABULARY = 512
LENGTH = 16


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", required=True)
    parser.add_argument("--max-steps", type=int, default=10_000)
    parser.add_argument("--save-steps", type=int, default=500)
    parser.add_argument("--gpu-time", type=float, default=0.2, metavar="SECONDS",
                        help="sleep this long in each step, as a CPU does while its GPU works")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # With several CPU ranks the Trainer loads its optimizer onto "cpu:0", which torch refuses.
    torch.serialization.register_package(
        0, lambda _: None, lambda data, place: data if place.startswith("cpu") else None)
    model: Any = GPT2LMHeadModel(GPT2Config(
        vocab_size=VOCABULARY, n_positions=LENGTH, n_embd=64, n_layer=1, n_head=2,
        bos_token_id=0, eos_token_id=0))
    model.register_forward_pre_hook(lambda *_: time.sleep(options.gpu_time))
    rows = torch.randint(VOCABULARY, (4096, LENGTH))
    arguments = TrainingArguments(
        options.output_dir, max_steps=options.max_steps, save_steps=options.save_steps,
        per_device_train_batch_size=2, use_cpu=True)
    trainer = Trainer(model, arguments,
                      train_dataset=[{"input_ids": row, "labels": row} for row in rows])
    os.makedirs(options.output_dir, exist_ok=True)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(options.output_dir))


if __name__ == "__main__":
    main()
