import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from clipcut.errors import InputError
from clipcut.reliability import Detection, Settings, generate
from clipcut.reliability.inputs import masks
from clipcut.reliability.verdicts.bootstrap import Comparison, judge
from clipcut.reliability.verdicts.counting import OBJECTS, Tally
from clipcut.reliability.verdicts.metrics import average_precision, precision_and_recall
from clipcut.reliability.verdicts.scoring import PairScorer

seeds = st.integers(0, 2**32)
STEPS = ("L", "C|L", "S|C,L")
SHAPES = [masks.encode(np.tile(np.arange(8) // 2 == at, (8, 1)), (8, 8)) for at in range(2)]


def random_pairs(random, images=12, ignored=0.0):
    pairs = []
    for _ in range(images):
        corners = random.uniform(0, 60, (random.integers(1, 6), 2))
        truth = [
            Detection(str(random.choice(["a", "b"])), 1, (x, y, x + 30, y + 30), SHAPES[0], crowd, crowd)
            for (x, y), crowd in zip(corners, random.random(len(corners)) < ignored, strict=True)
        ]
        found = [
            Detection(
                each.label if random.random() < 0.8 else "ab".replace(each.label, ""),
                random.random(),
                tuple(each.box + random.uniform(-9, 9, 4)),
                SHAPES[random.random() < 0.2],
            )
            for each in truth
            for _ in range(random.integers(0, 3))
        ]
        pairs.append((found, truth))
    return pairs


def curves(pairs, label, scores):
    tally = Tally.of(pairs, label)
    counts = np.array([tally.at(score).sum(axis=0) for score in scores])
    return {step: precision_and_recall(counts, step) for step in (*STEPS, "detection", "segmentation")}


def ap(pairs, label, task):
    return average_precision(Tally.of(pairs, label), task, np.ones((1, len(pairs))))[0]


@given(seeds)
def test_subtask_curves_multiply_to_the_tasks(seed):
    found = curves(random_pairs(np.random.default_rng(seed)), "a", np.linspace(0, 1, 8))
    assert all(((each >= 0) & (each <= 1) | np.isnan(each)).all() for each in found.values())
    for task, steps in (("detection", STEPS[:2]), ("segmentation", STEPS)):
        product = np.prod([found[step] for step in steps], axis=0)
        defined = np.isfinite(product)
        np.testing.assert_allclose(product[defined], found[task][defined])


@given(seeds)
def test_theorems_1_and_2(seed):
    """Wherever no subtask's curve falls, the task's does not, and where no class's does, mAP does not."""
    random = np.random.default_rng(seed)
    before = random_pairs(random)
    scores, held = sorted(each.score for found, _ in before for each in found), 0
    for attempt in range(4):  # the first attempt mends masks only, so the premise holds at least once
        after = [
            (
                [
                    Detection(each.label, each.score, each.box, SHAPES[0] if random.random() < 0.5 else each.mask)
                    if random.random() > 0.03 * attempt
                    else Detection(truth[0].label, each.score, truth[0].box, SHAPES[0])
                    for each in found
                ],
                truth,
            )
            for found, truth in before
        ]
        composed = []
        for label in "ab":
            old, new = curves(before, label, scores), curves(after, label, scores)
            steps_hold = np.all([new[step] >= old[step] for step in STEPS], axis=0)
            assert (new["segmentation"] >= old["segmentation"] - 1e-12)[steps_hold].all()
            whole = [np.nan_to_num(each["segmentation"]) for each in (old, new)]
            composed.append((whole[1] >= whole[0]).all())
        if all(composed):
            held += 1
            old_map, new_map = (np.nanmean([ap(each, c, "segmentation") for c in "ab"]) for each in (before, after))
            assert new_map >= old_map - 1e-12
    assert held


@given(seeds)
def test_ap_agrees_with_pycocotools(seed):
    pairs = random_pairs(np.random.default_rng(seed), ignored=0.15)

    def as_coco(side):
        listed = [(at, each) for at, pair in enumerate(pairs) for each in pair[side] if each.label == "a"]
        annotations = [
            {"id": number, "image_id": at, "category_id": 1, "score": each.score, "iscrowd": each.crowd, "area": 900}
            | {"bbox": [*each.box[:2], each.box[2] - each.box[0], each.box[3] - each.box[1]]}
            for number, (at, each) in enumerate(listed, 1)
        ]
        coco = COCO()
        coco.dataset = {
            "images": [{"id": at} for at in range(12)],
            "categories": [{"id": 1}],
            "annotations": annotations,
        }
        coco.createIndex()
        return coco

    objects = Tally.of(pairs, "a").at(1)[:, OBJECTS].sum()
    evaluation = COCOeval(as_coco(1), as_coco(0), "bbox")
    # One recall inside each step turns COCO's sampled AP into the all-point one.
    evaluation.params.iouThrs, evaluation.params.recThrs = np.array([0.5]), (np.arange(objects) + 0.5) / objects
    evaluation.evaluate()
    evaluation.accumulate()
    assert ap(pairs, "a", "detection") == pytest.approx(evaluation.eval["precision"][0, :, 0, 0, -1].mean())


@given(seeds)
def test_a_weight_counts_like_repeating_the_image(seed):
    random = np.random.default_rng(seed)
    pairs, weights = random_pairs(random), random.integers(0, 4, 12)
    repeated = [pair for pair, times in zip(pairs, weights, strict=True) for _ in range(times)]
    weighted = average_precision(Tally.of(pairs, "a"), "detection", 1.0 * weights[None])[0]
    assert weighted == pytest.approx(ap(repeated, "a", "detection"), nan_ok=True)


def test_a_duplicate_is_an_error_of_localisation_and_nothing_is_undefined_not_zero():
    thing = Detection("a", 1, (0, 0, 10, 10))
    found = curves([([thing, thing], [thing])], "a", [0.5])
    assert (found["L"].tolist(), found["C|L"].tolist()) == ([[0.5, 1]], [[1, 1]])
    assert np.isnan(curves([([], [thing])], "a", [0.5])["C|L"]).all()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # inside pycocotools
@given(seeds)
def test_run_lengths_are_read_as_pycocotools_writes_them(seed):
    random = np.random.default_rng(seed)
    mask = np.kron(random.random((5, 7)) < 0.5, np.ones((random.integers(1, 30), 9))).astype(np.uint8)
    written = coco_masks.encode(np.asfortranarray(mask))
    assert (masks.decode(masks.from_coco(written, mask.shape[::-1])) == mask).all()
    with pytest.raises(InputError, match="do not add up"):
        masks.from_coco(written | {"counts": written["counts"] + b"o1"}, mask.shape[::-1])


def verdict_on(wrong, groups=None, parts=1, **settings):
    (requirement,) = generate("classification", "frost", kind="cp")
    sides = [
        PairScorer([[([Detection("ab"[int(w)])], [Detection("a")])] for w in each], [], [0])
        for each in (0 * wrong, wrong)
    ]
    groups = np.arange(len(wrong)) if groups is None else groups
    comparison = Comparison(
        requirement, ["accuracy"], *(each.measure(requirement) for each in sides), groups, len(wrong)
    )
    return judge(comparison, Settings(**settings), parts, lambda done: None)


def test_the_three_verdicts_and_the_margin():
    wrong = np.arange(200) < 20
    assert [verdict_on(wrong, margin=m).verdict for m in (0.05, 0.1, 0.2)] == ["violated", "inconclusive", "satisfied"]
    part = verdict_on(wrong)
    assert part.distance == pytest.approx(0.1)
    assert (part.lower, part.upper) == pytest.approx((0.065, 0.135), abs=0.011)  # 1.645 standard errors
    assert verdict_on(wrong, parts=20).lower < part.lower
    assert verdict_on(wrong & False, margin=0).verdict == "satisfied"


def test_little_evidence_is_inconclusive():
    assert "images: 20," in verdict_on(np.ones(20, bool)).reason
    assert "drives: 2," in verdict_on(np.ones(200, bool), np.arange(200) // 100).reason
    assert verdict_on(np.arange(200) < 20, np.arange(200) // 10).verdict == "inconclusive"


def test_the_bounds_cover_the_true_drop():
    random = np.random.default_rng(0)
    parts = [verdict_on(random.random(150) < 0.2, resamples=200, seed=seed) for seed in range(100)]
    assert 88 <= sum(part.lower <= 0.2 for part in parts) <= 99
    assert 88 <= sum(part.upper >= 0.2 for part in parts) <= 99
