"""Coverage-guided fuzzing of the decoders: python -m tests.payloads.fuzz FOLDER -max_total_time=60

An input is a series of messages for one new decoder. Its first byte picks the settings, and the first byte of each
message picks a topic, or leaves the topic to the message's first line.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["edgefs.payloads"]):
    import edgefs.payloads  # noqa: F401

from tests.payloads.promises import MESSAGES, SETTINGS, TOPICS, check
from tests.payloads.support import Feed, encoded

NEXT = b"\xfe\xfe"


def one_input(content):
    if not content:
        return
    feed = Feed("Europe/Berlin", **SETTINGS[content[0] % len(SETTINGS) if content[0] > 200 else content[0] % 2])
    for message in filter(None, content[1:].split(NEXT)):
        retained, number = divmod(message[0], 128)
        if number < len(TOPICS):
            topic, payload = TOPICS[number], message[1:]
        else:
            line, _, payload = message[1:].partition(b"\n")
            topic = line.decode(errors="replace") or "t"
        check(feed.decoder, topic, payload, bool(retained))
    if remembered := feed.decoder.remembered():
        feed.decoder.recall(remembered)


def main():
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    messages = [bytes([TOPICS.index(topic)]) + encoded(payload) for topic, payload in MESSAGES]
    for number, (topic, payload) in enumerate(MESSAGES):
        (folder / f"pair-{number}").write_bytes(b"\0" + NEXT.join(messages[number : number + 2]))
        (folder / f"topic-{number}").write_bytes(b"\1\x7f" + topic.encode() + b"\n" + encoded(payload))
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
