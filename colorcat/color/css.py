"""CSS Color 4 keywords and color functions, such as rgb() and oklch()."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
lazy import coloraide  # The import takes 0.1 s, and only color functions need it.

from colorcat.errors import InvalidValueError

type Rgb = tuple[int, int, int]

_KEYWORD_TABLE = """
aliceblue=f0f8ff antiquewhite=faebd7 aqua=00ffff aquamarine=7fffd4 azure=f0ffff beige=f5f5dc
bisque=ffe4c4 black=000000 blanchedalmond=ffebcd blue=0000ff blueviolet=8a2be2 brown=a52a2a
burlywood=deb887 cadetblue=5f9ea0 chartreuse=7fff00 chocolate=d2691e coral=ff7f50
cornflowerblue=6495ed cornsilk=fff8dc crimson=dc143c cyan=00ffff darkblue=00008b darkcyan=008b8b
darkgoldenrod=b8860b darkgray=a9a9a9 darkgreen=006400 darkkhaki=bdb76b darkmagenta=8b008b
darkolivegreen=556b2f darkorange=ff8c00 darkorchid=9932cc darkred=8b0000 darksalmon=e9967a
darkseagreen=8fbc8f darkslateblue=483d8b darkslategray=2f4f4f darkturquoise=00ced1 darkviolet=9400d3
deeppink=ff1493 deepskyblue=00bfff dimgray=696969 dodgerblue=1e90ff firebrick=b22222
floralwhite=fffaf0 forestgreen=228b22 fuchsia=ff00ff gainsboro=dcdcdc ghostwhite=f8f8ff gold=ffd700
goldenrod=daa520 gray=808080 green=008000 greenyellow=adff2f honeydew=f0fff0 hotpink=ff69b4
indianred=cd5c5c indigo=4b0082 ivory=fffff0 khaki=f0e68c lavender=e6e6fa lavenderblush=fff0f5
lawngreen=7cfc00 lemonchiffon=fffacd lightblue=add8e6 lightcoral=f08080 lightcyan=e0ffff
lightgoldenrodyellow=fafad2 lightgreen=90ee90 lightgray=d3d3d3 lightpink=ffb6c1 lightsalmon=ffa07a
lightseagreen=20b2aa lightskyblue=87cefa lightslategray=778899 lightsteelblue=b0c4de
lightyellow=ffffe0 lime=00ff00 limegreen=32cd32 linen=faf0e6 magenta=ff00ff maroon=800000
mediumaquamarine=66cdaa mediumblue=0000cd mediumorchid=ba55d3 mediumpurple=9370db
mediumseagreen=3cb371 mediumslateblue=7b68ee mediumspringgreen=00fa9a mediumturquoise=48d1cc
mediumvioletred=c71585 midnightblue=191970 mintcream=f5fffa mistyrose=ffe4e1 moccasin=ffe4b5
navajowhite=ffdead navy=000080 oldlace=fdf5e6 olive=808000 olivedrab=6b8e23 orange=ffa500
orangered=ff4500 orchid=da70d6 palegoldenrod=eee8aa palegreen=98fb98 paleturquoise=afeeee
palevioletred=db7093 papayawhip=ffefd5 peachpuff=ffdab9 peru=cd853f pink=ffc0cb plum=dda0dd
powderblue=b0e0e6 purple=800080 rebeccapurple=663399 red=ff0000 rosybrown=bc8f8f royalblue=4169e1
saddlebrown=8b4513 salmon=fa8072 sandybrown=f4a460 seagreen=2e8b57 seashell=fff5ee sienna=a0522d
silver=c0c0c0 skyblue=87ceeb slateblue=6a5acd slategray=708090 snow=fffafa springgreen=00ff7f
steelblue=4682b4 tan=d2b48c teal=008080 thistle=d8bfd8 tomato=ff6347 turquoise=40e0d0 violet=ee82ee
wheat=f5deb3 white=ffffff whitesmoke=f5f5f5 yellow=ffff00 yellowgreen=9acd32
"""
CSS_COLORS = {name: f"#{digits}" for name, digits in re.findall(r"(\w+)=(\w+)", _KEYWORD_TABLE)}

FUNCTION_NAME = r"(?:rgba?|hsla?|hwb|(?:ok)?l(?:ab|ch)|color(?=\(\s*[a-z]))"
NUMBER = r"[-+]?(?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e[-+]?\d\d?)?"

_COMPONENT = rf"((?:{NUMBER})(?:%|deg|grad|rad|turn)?|none)"
# More lenient than CSS about separators, because design tools show `lab(50, 20, 20)`.
_FUNCTION_PATTERN = re.compile(
    rf"({FUNCTION_NAME})\s*\(?\s*(?:([a-z][a-z\d-]*)\s+)??"
    rf"{_COMPONENT}[\s,]+{_COMPONENT}[\s,]+{_COMPONENT}(?:[\s,/]+{_COMPONENT})?\s*\)?"
)
_TRANSPARENT_PATTERN = re.compile(
    r"transparent|#\w{3}0|#\w{6}00|[^/]*/\s*0(?:\.0*)?%?\s*\)|(?:[^,]*,){3}\s*0(?:\.0*)?%?\s*\)"
)


def get_keyword_hex(keyword: str) -> str | None:
    """Return the hex value of the CSS color `keyword`, or None if it is unknown."""
    return CSS_COLORS.get(keyword.lower().replace("grey", "gray"))


def is_transparent(value: str) -> bool:
    """Return True if the CSS color `value` has an alpha of 0."""
    return _TRANSPARENT_PATTERN.fullmatch(value.lower()) is not None


@lru_cache(maxsize=1024)
def parse_function(text: str, *, clamp: bool = False) -> Rgb | None:
    """Convert the CSS Color 4 function `text` to sRGB, ignoring alpha and clipping the gamut.

    Args:
        text: A function in lower case, such as `oklch(62% 0.2 0.5turn)`.
        clamp: Clamp the channels of `rgb()` to their range, as a browser does.

    Returns:
        The color, or None if `text` is not a valid color function.

    Raises:
        InvalidValueError: A channel of `rgb()` is out of range and `clamp` is False.
    """
    if not (match := _FUNCTION_PATTERN.fullmatch(text.replace("°", "deg"))):
        return None
    function_name, space, *arguments, _alpha = match.groups("")
    if function_name.startswith("hsl"):  # Sass reads `hsl(220%, ...)` as 220 degrees.
        arguments[0] = arguments[0].removesuffix("%")
    try:
        color = coloraide.Color(f"{function_name}({space} {' '.join(arguments)})")
        channels = color.convert("srgb").coords(nans=False)
    except ValueError, OverflowError:
        return None
    is_in_range = 0 <= min(channels) <= max(channels) <= 1
    if function_name.startswith("rgb") and not (clamp or is_in_range):
        raise InvalidValueError(
            f"{text!r} is out of range: channels are from 0 to 255, like rgb(27, 42, 73)"
        )
    return fractions_to_rgb(np.nan_to_num(channels))


def fractions_to_rgb(fractions: ArrayLike) -> Rgb:
    """Convert three sRGB `fractions` to 8-bit channels, clipping values outside [0, 1]."""
    red, green, blue = np.rint(np.clip(fractions, 0, 1) * 255).astype(int).tolist()
    return red, green, blue


def convert_to_rgb(space: str, coordinates: list[float]) -> Rgb:
    """Convert `coordinates` in the coloraide `space` to sRGB. "lab" is D50, as in Adobe files."""
    return fractions_to_rgb(coloraide.Color(space, coordinates).convert("srgb").coords(nans=False))
