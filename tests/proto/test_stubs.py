import ast

from tests.support.stubs import PROTO, generate


def test_checked_in_stubs_match_the_protocol(tmp_path):
    generate(tmp_path)
    made = sorted((tmp_path / "ostiary_proto").iterdir())
    assert len(made) == 4 * len(list(PROTO.glob("*/*.proto"))) > 0
    for file in made:
        checked_in = (PROTO / "ostiary_proto" / file.name).read_text()
        assert ast.dump(ast.parse(checked_in)) == ast.dump(ast.parse(file.read_text())), file.name
