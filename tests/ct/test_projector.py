import itertools

import numpy as np
import pytest
from ct.phantoms import CHEST, Ellipsoid, exact, rms_error, voxelise
from hypothesis import given
from hypothesis import strategies as st

from hilum import HilumError
from hilum.ct import Beam, Pose, Volume, line_integrals, sweep

CENTRE = np.zeros(3)
BALL = [Ellipsoid((15, -10, 20), (50, 50, 50))]


@pytest.fixture(scope="module")
def thick_slices():
    return voxelise(CHEST, spacing=(2.5, 0.9, 0.9))


@pytest.fixture(scope="module")
def ball():
    return voxelise(BALL, spacing=(0.8, 0.8, 0.8), half_extent=(72, 64, 68))


@pytest.mark.parametrize(("view", "source_mm"), list(itertools.product(["PA", "AP"], [1000, 1800])))
def test_a_chest_phantom_is_within_one_percent_across_the_sweep(thick_slices, view, source_mm):
    for rotation, tilt in itertools.product([-10, -5, 0, 5, 10], [-5, 0, 5]):
        beam = Beam(Pose(view, rotation, tilt, source_mm), CENTRE, 220, 200, 2.0)
        assert rms_error(line_integrals(thick_slices, beam), exact(CHEST, beam)) < 0.01


@given(
    st.builds(
        Pose, st.sampled_from(["PA", "AP"]), st.floats(-30, 30), st.floats(-30, 30), st.floats(600, 3000)
    ),
    st.tuples(*[st.floats(-20, 20)] * 3),
)
def test_a_ball_is_within_one_percent_at_any_pose_and_aim(ball, pose, aim):
    beam = Beam(pose, np.array(aim), 150, 130, 1.5)
    assert rms_error(line_integrals(ball, beam), exact(BALL, beam)) < 0.01


def test_a_blocks_depth_is_its_thickness_and_does_not_ring_at_the_edges():
    block = Volume(np.ones((10, 20, 30), bool), np.array([4.0, 1.5, 1.0]), np.array([-18, -14.25, -14.5]))
    depth = line_integrals(block, Beam(Pose(), CENTRE, 101, 101, 1.0))
    assert depth[50, 50] == pytest.approx(30, rel=1e-4)
    assert (depth.min(), depth.max()) == pytest.approx((0, 30), abs=0.01)
    assert depth.sum() / Pose().magnification ** 2 == pytest.approx(40 * 30 * 30, rel=0.01)


def test_an_extended_volume_does_not_fade_where_rays_leave_its_last_slice():
    slab = Volume(np.ones((20, 100, 20), np.float32), np.full(3, 2.0), np.array([-19.0, -99, -19]))
    beam = Beam(Pose(tilt=5), CENTRE, 40, 40, 1.0)
    assert line_integrals(slab, beam).min() < 150
    assert line_integrals(slab, beam, extend=True) == pytest.approx(200, rel=0.01)


def test_a_beam_that_misses_sees_nothing(ball):
    assert not line_integrals(ball, Beam(Pose(), np.array([500.0, 0, 0]), 64, 64, 1.0)).any()


def test_a_source_inside_the_volume_is_refused(ball):
    with pytest.raises(HilumError, match="within the volume"):
        line_integrals(ball, Beam(Pose(), np.array([0, -1800.0, 0]), 64, 64, 1.0))


def test_the_sweep_is_seeded_and_fills_the_papers_ranges():
    poses = sweep(200, seed=3)
    assert poses == sweep(200, seed=3) != sweep(200, seed=4)
    angles = np.array([(pose.rotation, pose.tilt) for pose in poses])
    assert angles.max(axis=0) == pytest.approx([9.75, 4.75], abs=0.25)
    assert angles.min(axis=0) == pytest.approx([-9.75, -4.75], abs=0.25)
    rooms = {(pose.view, pose.source_mm, pose.detector_mm) for pose in poses[:4]}
    assert rooms == set(itertools.product(["PA", "AP"], [1000, 1800], [250]))


@pytest.mark.parametrize("wrong", [{"view": "LAT"}, {"rotation": 45}, {"tilt": np.nan}, {"source_mm": 1.8}])
def test_a_pose_that_is_no_frontal_view_is_refused(wrong):
    with pytest.raises(HilumError):
        Pose(**wrong)
