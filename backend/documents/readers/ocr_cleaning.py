"""Makes a picture into what Tesseract reads best: level black letters on white, and no more."""

import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps

SMALL_SIDE = 2000  # a smaller picture is doubled, since a screen's letters are too small
RULE_REACH = 60  # pixels each way from a point of a rule; no letter of body text is as long


def cleaned(picture: Image.Image) -> Image.Image:
    """Whitens the ground, shaded cells and shadows too, which Tesseract would take for pictures."""
    grey = picture.convert("L")
    if max(grey.size) < SMALL_SIDE:
        grey = ImageOps.scale(grey, 2)
    if np.median(np.asarray(grey)) < 110:  # light letters on a dark ground
        grey = ImageOps.invert(grey)
    lightest = grey.reduce(4).filter(ImageFilter.MaxFilter(9)).filter(ImageFilter.MinFilter(9))
    ground = np.asarray(lightest.resize(grey.size, Image.Resampling.NEAREST), np.float32)
    # Where the ground is dark, the letters are the light part.
    shade = np.where(
        ground > 90, np.asarray(grey) * (255 / np.maximum(ground, 1)), np.asarray(grey)
    )
    return Image.fromarray(shade.clip(0, 255).astype(np.uint8))


def straightened(picture: Image.Image) -> Image.Image:
    """Turns a page by the few degrees that make its lines most distinct."""
    ink = ImageOps.invert(ImageOps.contain(picture, (800, 800)))

    def distinctness(degrees: float) -> float:
        turned = ink.rotate(degrees, Image.Resampling.BILINEAR)
        return float(np.square(np.diff(np.asarray(turned).sum(axis=1, dtype=float))).sum())

    best = max(sorted((step / 4 for step in range(-20, 21)), key=abs), key=distinctness)
    return picture.rotate(best, Image.Resampling.BICUBIC, expand=True, fillcolor=255)


def without_rules(picture: Image.Image) -> Image.Image:
    """Erases a table's thin lines, between which Tesseract overlooks short cells."""

    def where(mask: Image.Image, reach: tuple[int, int], least: int) -> Image.Image:
        return mask.filter(ImageFilter.BoxBlur(reach)).point(lambda mean: 255 * (mean >= least))

    ink = picture.point(lambda shade: 255 * (shade < 190))
    solid = where(where(ink, (6, 6), 250), (30, 30), 1)
    for along in (RULE_REACH, 0), (0, RULE_REACH):
        middles = where(ink, along, 255)
        rules = where(where(middles, along, 1), (2, 2), 1)
        picture = ImageChops.lighter(picture, ImageChops.subtract(rules, solid))
    return picture
