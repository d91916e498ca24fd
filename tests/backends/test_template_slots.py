import numpy as np

from siam_tracker_core.backends.template_slots import TemplateSlots


def test_the_template_least_recently_used_is_evicted():
    uploads = []
    slots = TemplateSlots(2, lambda slot, template: uploads.append((slot, template.item())))
    a, b, c = (np.array(value) for value in (1, 2, 3))
    assert [slots.find_slot(each) for each in (a, b, a, c, a, b)] == [0, 1, 0, 1, 0, 1]
    assert uploads == [(0, 1), (1, 2), (1, 3), (1, 2)]


def test_a_new_template_is_never_taken_for_a_dropped_one():
    pool = {}
    slots = TemplateSlots(4, lambda slot, template: pool.update({slot: template.item()}))
    assert [pool[slots.find_slot(np.array(value))] for value in range(50)] == list(range(50))
