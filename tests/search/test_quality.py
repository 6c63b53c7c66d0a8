import numpy as np

from benchmarks.quality import held_out_accuracy, tasks
from edgefs import SwarmSelector


def test_the_twelve_tasks_need_few_features_for_more_than_forward_selection_reaches(data):
    accuracies, sizes = [], []
    for _, (parts,) in tasks():
        columns = SwarmSelector(random_state=0).fit(*parts[:2]).get_support(indices=True)
        accuracies.append(held_out_accuracy(parts, columns))
        sizes.append(len(columns))
    assert len(sizes) == 12
    assert np.mean(accuracies) > 0.84
    assert np.mean(sizes) <= 8
