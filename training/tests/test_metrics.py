from doorward_training.metrics import auc, recall_at


def test_auc_counts_ties_as_half() -> None:
    assert auc([2, 3], [0, 1]) == 1
    assert auc([1, 1], [1, 1]) == 0.5


def test_recall_keeps_the_limit() -> None:
    assert recall_at(0.0, [1, 3], [0, 2]) == 0.5
    assert recall_at(0.5, [1, 3], [0, 2]) == 1
