import numpy as np
import pytest
from ct.phantoms import CHEST, LEFT_LUNG, LESION, RIGHT_LUNG, Ellipsoid, as_ct, as_mask, exact, rms_error
from scipy import ndimage

from hilum import HilumError, read
from hilum.ct import Pose, line_integrals, load_ct, load_labels, prepare, sweep
from hilum.ct.anatomy import coarse
from hilum.ct.lesions import Severity, flood, flooded_region, simulate
from hilum.ct.tone import radiograph


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


@pytest.fixture(scope="module")
def real(shared):
    """The shared CT, its lungs and its heart."""
    ct, labels = load_ct(shared / "ct/lidc-0001.nii.gz"), shared / "ct/lidc-0001-anatomy.nii.gz"
    return ct, load_labels(labels, ct, [1, 2]), load_labels(labels, ct, [3])


@pytest.fixture(scope="module")
def real_chest(real):
    return prepare(real[0])


def test_a_plain_chest_obeys_beer_and_lambert(phantom):
    projection = prepare(phantom, plain=True).project(Pose("AP", 7, -3, 1000), size=200)
    assert rms_error(projection.optical_depth, exact(CHEST, projection.beam) * 0.02 / 1000) < 0.01


def test_the_couch_is_removed_and_the_patient_is_not(phantom):
    with_couch = phantom.holding(phantom.voxels.copy())
    with_couch.voxels[:, [134, 135, 144, 145], 10:-10] = 300
    with_couch.voxels[:, 136:144, 10:-10] = -900

    def depth(ct, plain):
        return prepare(ct, plain=plain).project(size=128).optical_depth

    assert rms_error(depth(with_couch, True), depth(phantom, True)) > 0.05
    assert np.array_equal(depth(with_couch, False), depth(phantom, False))
    soft = phantom.holding(phantom.voxels.clip(max=0))
    assert rms_error(depth(soft, False), depth(soft, True)) < 0.002


def test_masks_share_the_films_geometry(phantom):
    chest = prepare(phantom, lesions=as_mask([LESION]), lungs=as_mask([RIGHT_LUNG, LEFT_LUNG]))
    for pose in sweep(4):
        projection = chest.project(pose, size=300)
        lesion = exact([LESION._replace(added_hu=1)], projection.beam)
        assert projection.lesion_depth.max() == pytest.approx(36, abs=2)
        assert ndimage.center_of_mass(projection.lesion_depth) == pytest.approx(
            ndimage.center_of_mass(lesion), abs=0.5
        )
        assert projection.full_opacity[lesion > 5].all()
        assert dice(projection.full_opacity, lesion > 0) > 0.85
        assert rms_error(projection.lung_depth, exact([RIGHT_LUNG, LEFT_LUNG], projection.beam) / -850) < 0.04


@pytest.mark.parametrize("added_hu", [850, 250, 100])
def test_the_mask_is_where_a_lesion_adds_five_millimetres_of_water(added_hu):
    lesion = LESION._replace(centre=(-75, 5, 15), added_hu=added_hu)
    projection = prepare(as_ct([*CHEST[:-1], lesion]), lesions=as_mask([lesion])).project(size=300)
    water_mm = exact([lesion], projection.beam) / 1000
    assert projection.opacity[water_mm > 7].all()
    assert projection.opacity[water_mm == 0].sum() <= 0.15 * projection.opacity.sum()
    assert projection.opacity.any() == (water_mm.max() > 5)
    assert projection.full_opacity[water_mm > added_hu / 200].all()


def test_the_mask_leaves_out_a_lesion_that_the_diaphragm_hides():
    dome, hidden = Ellipsoid((-70, -20, -70), (45, 45, 55)), LESION._replace(centre=(-70, 40, -35))
    lesions = as_mask([hidden, LESION._replace(centre=(75, 35, 30))])
    lungs = as_mask([RIGHT_LUNG, LEFT_LUNG])
    lungs.voxels[as_mask([dome]).voxels | lesions.voxels] = False  # as when one volume labels both
    ct = as_ct(CHEST[:1])
    ct.voxels[lungs.voxels] = -850
    projection = prepare(ct, lungs=lungs, lesions=lesions).project(size=200)
    (right, left), (whole_right, whole_left) = (
        [half.sum() for half in np.array_split(mask, 2, axis=1)]
        for mask in (projection.opacity, projection.full_opacity)
    )
    assert right < 0.1 * whole_right
    assert left > 0.8 * whole_left
    assert projection.lungs[projection.opacity].all()


def test_the_lung_scatters_into_the_abdomen_beside_it():
    depth = np.full((100, 500), 4.5, np.float32)
    depth[:, :200] = 2
    film = radiograph(depth, 1.0, np.random.default_rng(0))
    lung, near, far, further = film[:, [100, 240, 400, 480]].mean(axis=0)
    assert lung + 0.2 < near < far - 0.05
    assert far == pytest.approx(further, abs=0.002)


def test_grain_doubles_when_a_pixels_side_is_halved():
    fine, coarse = (
        radiograph(np.ones((99, 99), np.float32), mm, np.random.default_rng(0)) for mm in (0.4, 0.8)
    )
    assert fine.std() == pytest.approx(2 * coarse.std(), rel=0.02)


def test_a_threshold_finds_ground_glass_and_nothing_in_clear_lungs(phantom):
    hazy = phantom.holding(np.where(as_mask([LESION._replace(radii=(21,) * 3)]).voxels, -850, phantom.voxels))
    assert prepare(hazy, lesions="threshold").lesions.millilitres == 0
    hazy.voxels[as_mask([LESION]).voxels] = -550
    assert prepare(hazy, lesions="threshold").lesions.millilitres == pytest.approx(
        LESION.millilitres, rel=0.1
    )


def test_a_cts_own_lesion_is_in_the_mask_beside_the_simulated_ones():
    own = LESION._replace(centre=(-60, 5, 65), added_hu=300)  # where this seed simulates none
    cts = (as_ct([*CHEST[:-1], *extra]) for extra in ([], [own]))
    clear, sick = (prepare(ct, lesions="simulated", seed=3) for ct in cts)
    added = sick.lesions.millilitres - clear.lesions.millilitres
    assert added == pytest.approx(own.millilitres, rel=0.2)


@pytest.mark.parametrize(
    ("part", "sides"),
    [
        (np.s_[:], ()),
        (np.s_[:, :, 25:], ("right",)),
        (np.s_[:, :, :-25], ("left",)),
        (np.s_[40:], ("top",)),
        (np.s_[:65, 35:], ("front", "bottom")),
    ],
)
def test_a_field_of_view_that_cuts_the_chest_is_reported(phantom, part, sides):
    assert prepare(phantom.holding(phantom.voxels[part])).cut_sides == sides


def test_a_round_field_of_view_is_reported_and_the_lungs_that_it_opens_are_still_found(phantom):
    square = phantom.voxels[:, 16:134, 31:149]
    within = np.hypot(*np.ogrid[-58.5:59, -58.5:59]) < 59
    chest = prepare(phantom.holding(np.where(within, square, -2048)))
    assert {"right", "left"} <= set(chest.cut_sides)
    assert chest.lungs.millilitres > 0.85 * (RIGHT_LUNG.millilitres + LEFT_LUNG.millilitres)


def test_without_lungs_there_is_a_film_but_no_lesion_can_be_made(phantom):
    solid = phantom.holding(np.where(as_mask(CHEST[:1]).voxels, 0, -1000).astype(np.int16))
    assert prepare(solid).project(size=64).lungs is None
    with pytest.raises(HilumError, match="no lungs"):
        prepare(solid, lesions="simulated")


def test_thresholded_lungs_match_a_real_cts_labels(real, real_chest):
    labelled = prepare(real[0], lungs=real[1])
    assert real_chest.lungs.millilitres == pytest.approx(real[1].millilitres, rel=0.08)
    beam = labelled.beam(Pose(), 256)
    assert dice(*(line_integrals(chest.lungs, beam) > 5 for chest in (real_chest, labelled))) > 0.96


@pytest.mark.parametrize("view", ["PA", "AP"])
def test_a_real_heart_is_bright_on_the_patients_left_and_outside_the_lung_mask(real, real_chest, view):
    projection = real_chest.project(Pose(view), size=256)
    heart = line_integrals(real[2].cropped(), projection.beam) > 50
    pixels = projection.film.pixels
    assert ndimage.center_of_mass(heart)[1] > 0.53 * projection.film.width
    assert np.median(pixels[heart]) > np.median(pixels[projection.lungs]) + 0.3
    assert projection.lungs[heart].mean() < 0.01 < 0.3 < (projection.lung_depth[heart] > 5).mean()
    assert ndimage.label(projection.lungs)[1] == 2
    assert ndimage.center_of_mass(projection.lungs)[0] < 0.5 * projection.film.height


def test_the_heart_is_magnified_more_on_an_ap_film(real, real_chest):
    pa, ap = (
        line_integrals(real[2].cropped(), real_chest.beam(Pose(view), 256)) > 1 for view in ("PA", "AP")
    )
    assert ap.sum() > 1.03 * pa.sum()


def test_seeds_give_lesions_from_a_small_patch_to_most_of_the_lungs():
    lungs = coarse(prepare(as_ct(CHEST[:-1])).lungs)
    inside = (lungs.voxels > 0.5).sum()
    shares = [(simulate(lungs, seed, Severity.draw(seed)).voxels > 0.1).sum() / inside for seed in range(12)]
    assert 0 < min(shares) < 0.1 and 0.6 < max(shares) < 1


def test_simulated_lesions_are_peripheral_ground_glass_and_consolidation_in_both_lungs(real):
    ct, lungs, _ = real
    fluid = simulate(coarse(lungs), 1, Severity(share=0.2))
    flooded, mask = ct.holding(np.stack([*flood(ct, fluid)])), flooded_region(ct, fluid)
    assert mask.millilitres == pytest.approx(0.2 * lungs.millilitres, rel=0.25)
    assert lungs.voxels[mask.voxels].mean() > 0.9
    assert np.abs(flooded.voxels - ct.voxels)[~mask.voxels].max() < 160
    units = flooded.voxels[mask.voxels]
    assert ((units > -700) & (units < -300)).mean() > 0.3
    assert (units > -150).mean() > 0.1
    lesion_x, lung_x = (np.nonzero(volume.voxels)[2] - 256 for volume in (mask, lungs))
    assert 0.3 < (lesion_x > 0).mean() < 0.7
    assert np.abs(lesion_x).mean() > 1.2 * np.abs(lung_x).mean()


def test_the_shipped_model_accepts_a_real_cts_film_and_finds_its_lungs(real_chest):
    projection = real_chest.project()
    reading = read(projection.film)
    assert reading.status == "ok"
    assert dice(reading.lungs, projection.lungs) >= 0.9
