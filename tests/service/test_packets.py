from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from offnormal.service.packets import Message, Packets, cut

SIZES = st.sampled_from([0, 1, 120, 127, 128, 16_370, 16_384, 2**21])  # near those at which a length takes another byte


@given(
    version=st.sampled_from([4, 5]),
    sent=st.lists(st.tuples(st.text(max_size=9), SIZES, st.booleans(), st.integers(0, 2**16 - 1)), max_size=4),
    cuts=st.lists(st.integers(0, 300)),
)
def test_messages_come_whole_however_the_stream_is_cut(version, sent, cuts):
    packets = Packets(version)
    messages = [Message(topic, b"\xff" * size, retain, False, number) for topic, size, retain, number in sent]
    whole = b"".join(packets.publish(one.number, one.topic, one.payload, one.retain) for one in messages)
    stream, read = bytearray(), []
    for start, stop in pairwise([0, *sorted(cuts), None]):
        stream += whole[start:stop]
        read += [packets.message(flags, body) for _, flags, body in cut(stream)]
    assert (read, stream) == (messages, b"")
