import pytest
import torch
from factories import same_weights, weights

import yolomg
from yolomg.model.network import build_network


@pytest.mark.parametrize("share", [0, 0.25])
def test_a_backbone_learns_at_its_share_of_the_rate(zarr_cache, quick, share):
    torch.manual_seed(0)
    before = build_network(yolomg.Architecture(network="lite")).state_dict()
    after = weights(quick(zarr_cache, epochs=0.01, optimizer="adamw", decay=0, final_rate=1, backbone_rate=share).last)
    moved = [
        (after[name] - before[name]).abs().max() for name in ("backbone.stages.0.conv.weight", "neck.mix.0.conv.weight")
    ]
    assert moved == pytest.approx([0.008 * share, 0.008], rel=0.01)  # Adam's first step is as long as the rate.


def test_such_a_run_resumes_exactly(zarr_cache, quick, stopped):
    quick(zarr_cache, out="whole", epochs=0.2, backbone_rate=0.5)
    yolomg.train(out=stopped(zarr_cache, 2, epochs=0.2, backbone_rate=0.5), resume=True)
    assert same_weights("whole", "broken")


@pytest.mark.usefixtures("awkward")
def test_it_is_refused_for_a_network_without_a_backbone(zarr_cache, quick):
    with pytest.raises(yolomg.InputError, match="this network has no `backbone`"):
        quick(zarr_cache, network="awkward:Awkward", backbone_rate=0)
