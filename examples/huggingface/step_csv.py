"""Makes Hugging Face's Trainer print shakedown's step CSV: trainer.add_callback(StepCsv())."""

import time
from typing import Any

from transformers import TrainerCallback


class StepCsv(TrainerCallback):  # type: ignore
    """Times each step from the end of the one before, so loading and saving count too."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.batch = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        self.last = time.monotonic()
        if state.is_world_process_zero:
            print(f"\n# gradient_accumulation: {args.gradient_accumulation_steps}")
            print(f"# world_size: {args.world_size}")
            print(f"# total_steps: {state.max_steps}")
            print("step,step_time_s,samples,timestamp", flush=True)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        start, self.last = self.last, time.monotonic()
        if state.is_world_process_zero:
            # The progress bar leaves its line open, so the row starts a new one.
            row = f"{state.global_step},{self.last - start:.6f},{self.batch},{time.time():.6f}"
            print(f"\n{row}", flush=True)
