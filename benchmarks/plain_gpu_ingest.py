"""The peer on a GPU: open_clip in half precision, behind a DataLoader with a worker for each core.

Usage: python benchmarks/plain_gpu_ingest.py MODEL FOLDER VECTORS.npy
Prints the seconds of the work, without imports and model loading. It writes to no database.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
import open_clip
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset


class Pictures(Dataset):
    def __init__(self, folder, preprocess):
        self.paths, self.preprocess = sorted(Path(folder).rglob("*.jpg")), preprocess

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.preprocess(Image.open(self.paths[index]))


@torch.inference_mode()
def embed(name, folder, output):
    model, _, preprocess = open_clip.create_model_and_transforms(*name.split("/"))
    visual = model.visual.eval().to("cuda", torch.float16)
    start = time.perf_counter()
    batches = DataLoader(Pictures(folder, preprocess), batch_size=64, num_workers=os.cpu_count(), pin_memory=True)
    vectors = torch.cat([visual(batch.to("cuda", non_blocking=True).half()) for batch in batches]).float().cpu()
    print(time.perf_counter() - start)
    np.save(output, vectors.numpy())


if __name__ == "__main__":
    embed(*sys.argv[1:])
