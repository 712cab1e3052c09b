"""Scores as table cells and as sentences, the same in every output."""

from typing import Any

from splat_thermal.quality.tables import Number


def cells(scores: dict[str, Any], references: bool = False) -> dict[str, Number]:
    """By their headings. With `references`, the references' own detection too."""
    found = {
        "PSNR (dB)": ("psnr", 1, 2, max),
        "SSIM": ("ssim", 1, 3, max),
        f"LPIPS ({scores.get('lpips_network')})": ("lpips", 1, 3, min),
        "Detection (%)": ("detection", 100, 1, max),
        "Tags": ("tags", 1, 0, max),
    }
    if references:
        found |= {
            "Detection in the references (%)": ("reference_detection", 100, 1, max),
            "Tags in the references": ("reference_tags", 1, 0, max),
        }
    return {
        heading: Number(scores[name] * factor, digits, best)
        for heading, (name, factor, digits, best) in found.items()
        if name in scores
    }


def conditions(scores: dict[str, Any], size: tuple[int, int] | None = None) -> list[str]:
    """What a reader must know to judge them."""
    black, white = scores["counts"]
    frames = f"{scores['frames']} frame{'s' * (scores['frames'] != 1)}" + (f" of {size[0]}x{size[1]}" if size else "")
    lines = [f"Scored on {frames}: {scores['against']}."]
    if "peak" in scores:
        lines.append(f"PSNR is unclipped, with a peak of {scores['peak']:.5g} counts.")
    lines.append(f"{'The rest is' if 'peak' in scores else 'They are'} on 8 bits, from {black:g} to {white:g} counts.")
    if scores.get("clipped", 0) > 0.05:
        lines.append(
            f"That clips {scores['clipped']:.0%} of the references' pixels; counts=[BLACK,WHITE] sets another range."
        )
    if "detection" in scores:
        lines.append(f"Detection is of the {scores['corners']} corners that the monochrome images put in view.")
    if scores.get("lpips_missing"):
        lines.append(f"There is no LPIPS ({scores['lpips_network']}). {scores['lpips_missing']}")
    return [*lines, *scores["notes"]]
