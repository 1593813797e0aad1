"""An ordinary Lightning script, with its default logging and nothing for shakedown.

It trains a small network on random data, on CPUs. Start it once for each rank, with torchrun's
variables set. It resumes from the newest checkpoint in its output folder.
"""

import argparse
import os
import time

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

FEATURES = 128
CLASSES = 10


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, gpu_time_s: float) -> None:
        super().__init__()
        self.gpu_time_s = gpu_time_s
        self.layers = nn.Sequential(nn.Linear(FEATURES, 512), nn.ReLU(), nn.Linear(512, CLASSES))

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        time.sleep(self.gpu_time_s)
        inputs, labels = batch
        return nn.functional.cross_entropy(self.layers(inputs), labels)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.AdamW(self.parameters())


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
    data = TensorDataset(torch.randn(16384, FEATURES), torch.randint(CLASSES, (16384,)))
    trainer = lightning.Trainer(
        accelerator="cpu", strategy="ddp", max_steps=options.max_steps,
        devices=int(os.environ.get("LOCAL_WORLD_SIZE", 1)),
        num_nodes=int(os.environ.get("GROUP_WORLD_SIZE", 1)),
        default_root_dir=options.output_dir,
        callbacks=[ModelCheckpoint(options.output_dir, every_n_train_steps=options.save_steps)])
    saved = [entry for entry in os.scandir(options.output_dir) if entry.name.endswith(".ckpt")
             ] if os.path.isdir(options.output_dir) else []
    newest = max(saved, key=lambda entry: entry.stat().st_mtime, default=None)
    trainer.fit(Classifier(options.gpu_time), DataLoader(data, batch_size=8),
                ckpt_path=newest.path if newest else None)


if __name__ == "__main__":
    main()
