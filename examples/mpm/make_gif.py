#!/usr/bin/env python3
"""Makes a GIF of the frames that mpm wrote."""

import argparse
from pathlib import Path

from PIL import Image

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("frames", type=Path)
parser.add_argument("gif", type=Path)
options = parser.parse_args()

frames = []
with options.frames.open("rb") as film:
    while film.readline():
        width, height = map(int, film.readline().split())
        film.readline()
        frames.append(Image.frombytes("RGB", (width, height), film.read(3 * width * height)))

# With one palette and no dithering, what stands still costs nothing.
palette = frames[len(frames) // 3].quantize(224, Image.Quantize.MAXCOVERAGE, kmeans=1)
first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
first.save(options.gif, save_all=True, append_images=rest, duration=[50] * len(rest) + [700], loop=0)
print(f"The animation is {options.gif}")
