"""The engine's event and flag numbers agree with the values of HardEvent."""

import itertools

from ascendsim.engine.state import flags
from ascendsim.isa.enums import EVENT_ID_COUNT, HardEvent, Pipe

PIPE_PAIRS = list(itertools.product([pipe for pipe in Pipe if pipe is not Pipe.ALL], repeat=2))


def get_hard_event(source, target):
    return HardEvent[f"{source.name}_{target.name}"]


def test_event_decodes_to_its_pipes():
    for source, target in PIPE_PAIRS:
        event = get_hard_event(source, target)
        assert (flags.get_event_source(event), flags.get_event_target(event)) == (source, target)
        assert flags.reverse_event(event) == get_hard_event(target, source)


def test_flag_decodes_to_its_pipes_and_event_id():
    for (source, target), event_id in itertools.product(PIPE_PAIRS, range(EVENT_ID_COUNT)):
        flag = flags.make_flag(get_hard_event(source, target), event_id)
        assert 0 <= flag < flags.FLAG_COUNT
        assert (flags.get_flag_source(flag), flags.get_flag_target(flag)) == (source, target)
        assert flags.get_event_id_mask(flags.get_flag_bit(flag), target) == 1 << event_id
