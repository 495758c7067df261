import pytest

from hilum.workflows.pull import Selection
from hilum.workflows.pull.zeros import with_leading_zeros


@pytest.mark.parametrize(
    ("listed", "archive", "recovered"),
    [
        ("9 41 42.0 123456", "000041 000042 123456", {"41": "000041", "42.0": "000042"}),
        ("41 042", "000041 042", {}),
        ("41 42", "000041 42", {}),
        ("41", "000041 0041", {}),
    ],
)
def test_numbers_are_padded_only_where_they_cannot_be_anothers(tmp_path, listed, archive, recovered):
    def ask(requests):
        return {
            each: [each.value] * (dict(each.query.keys)["AccessionNumber"] in archive.split())
            for each in requests
        }

    (table := tmp_path / "list.csv").write_text("\n".join(["accession", *listed.split()]))
    found = with_leading_zeros(ask(Selection(table=table).requests()), ask)
    assert {request.value: study for request, (study,) in found.items()} == recovered
