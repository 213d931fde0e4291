"""Draws captured screens as a terminal would. Usage: render.py CAPTURES_FOLDER PICTURES_FOLDER."""

import sys
from pathlib import Path

import pyte
from PIL import Image, ImageColor, ImageDraw, ImageFont

Colour = tuple[int, ...]

CELL = (12, 24)
FONT_SIZE = 20
MARGIN = 16
BACKGROUND: Colour = (22, 24, 29)
FOREGROUND: Colour = (214, 217, 222)
# A font's blocks and lines seldom fill their cells, so they are drawn instead, in eighths.
SHAPES: dict[str, list[tuple[float, float, float, float]]] = {
    **{chr(0x2581 + eighths): [(0, 7 - eighths, 8, 8)] for eighths in range(8)},
    "─": [(0, 4, 8, 4.4)],
    "│": [(4, 0, 4.8, 8)],
    "┬": [(0, 4, 8, 4.4), (4, 4, 4.8, 8)],
}


def read_screen(text: str) -> pyte.Screen:
    lines = text.splitlines()
    screen = pyte.Screen(400, len(lines))
    # pyte does not know "dim", so italics, which the viewer never uses, stand in for it.
    for dim, italic in (("\x1b[2m", "\x1b[3m"), ("\x1b[0;2m", "\x1b[0;3m"), (";2;7m", ";3;7m")):
        lines = [line.replace(dim, italic) for line in lines]
    pyte.Stream(screen).feed("\r\n".join(lines))
    return screen


def blend(colour: Colour, share: float) -> Colour:
    return tuple(round(b + (c - b) * share) for c, b in zip(colour, BACKGROUND, strict=True))


def render(screen: pyte.Screen) -> Image.Image:
    fonts = [
        ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", FONT_SIZE) for weight in ("", "-Bold")
    ]
    columns = max(len(line.rstrip()) for line in screen.display) + 1
    size = (columns * CELL[0] + 2 * MARGIN, screen.lines * CELL[1] + 2 * MARGIN)
    picture = Image.new("RGB", size, BACKGROUND)
    draw = ImageDraw.Draw(picture)

    def fill(x: int, y: int, eighths: tuple[float, ...], colour: Colour) -> None:
        left, top, right, bottom = (round(e * CELL[i % 2] / 8) for i, e in enumerate(eighths))
        draw.rectangle((x + left, y + top, x + right - 1, y + bottom - 1), fill=colour)

    for row in range(screen.lines):
        for column in range(columns):
            cell = screen.buffer[row][column]
            x, y = MARGIN + column * CELL[0], MARGIN + row * CELL[1]
            ink = FOREGROUND if cell.fg == "default" else ImageColor.getrgb(f"#{cell.fg}")
            ink = blend(ink, 0.55) if cell.italics else ink
            if cell.reverse:
                fill(x, y, (0, 0, 8, 8), ink)
                ink = BACKGROUND
            for shape in SHAPES.get(cell.data, []):
                fill(x, y, shape, ink)
            if cell.data not in SHAPES:
                draw.text((x, y), cell.data, font=fonts[cell.bold], fill=ink)
    return picture


def main() -> None:
    captures, pictures = map(Path, sys.argv[1:])
    pictures.mkdir(exist_ok=True)
    for capture in sorted(captures.glob("*.ansi")):
        picture = render(read_screen(capture.read_text(encoding="utf-8")))
        picture.quantize(256).save(pictures / f"{capture.stem}.png", optimize=True)


if __name__ == "__main__":
    main()
