from replication.datasets.locations import Locations
from replication.datasets.sentences import Sentences
from replication.studies import language
from replication.studies.run import Run


def test_the_sentences_are_different_and_a_smaller_request_is_a_prefix():
    many, few = Sentences(512).load().texts, Sentences(16).load().texts
    assert (len(set(many)), many[:16]) == (512, few)
    assert all(8 <= len(each.split()) <= 22 for each in many)


def test_the_records_have_every_block_of_each_model_on_as_many_inputs_as_the_vits(tmp_path):
    run = Run("standard", store=tmp_path, device="cpu", jobs=1)
    run.sources.locations = Locations()  # no data and no downloads
    calls = language.results(run)
    assert calls.recorded.all()
    assert set(calls.flag) == {""}
    layers = language.summary(calls).layers.xs("trained", level="state")
    assert layers[:4].tolist() == [30, 6, 6, 6]  # as their model cards say
    assert layers["ViT-B/16"] == 12
    assert calls[calls.gate.eq(True)].model.unique().tolist() == ["SmolLM2-135M"]
    assert calls.floor.between(0, 1).all()
