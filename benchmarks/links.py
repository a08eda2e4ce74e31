"""How fast content is parsed for links, and that no input makes the time grow faster than its length.

It needs no database.
"""

import itertools
import json
import time

from stocktake.files.link_parser import links_in

PARAGRAPH = "<p>" + "Some words, and then some more. " * 30 + '<a href="/about/">About</a></p>'
ARTICLE = PARAGRAPH * 10 + '<img src="/media/2024/photo.jpg" srcset="/media/2024/photo@2x.jpg 2x">'
PIECES = ["](", ")", "(", "url(", '"', "'", "=", "<!--", "<code", "`", "```", "\n", " ", "/", "\\", "[", "&", ",", "a"]


def seconds(text: str, times: int = 1) -> float:
    start = time.process_time()
    for _ in range(times):
        for _ in links_in(text, "media"):
            pass
    return time.process_time() - start


def main() -> None:
    for name, text in (("HTML", ARTICLE), ("JSON", json.dumps([{"type": "text", "value": ARTICLE}]))):
        print(f"{name}: {1000 * len(text) / seconds(text, 1000) / 1e6:.0f} MB/s")
    hostile = ["".join(pair) for pair in itertools.product(PIECES, repeat=2)]
    slowest = sorted(hostile, key=lambda unit: -seconds(unit * 5_000 + "media"))[:5]
    for unit in slowest:
        short, long = (seconds(unit * count + "media") for count in (50_000, 200_000))
        print(f"{unit!r} repeated: four times the text takes {long / short:.1f} times as long ({long:.2f} s)")
