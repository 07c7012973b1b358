import pytest

from graphssl.cli import main
from graphssl.data.mentions import count_mentions
from graphssl.utils.errors import GraphSSLError

ALIASES = {"Ekin-Su": ["Ekin", "Ekin Su"], "Su": [], "Luca": ["Luca Bish"], "Zoë": []}


@pytest.mark.parametrize(
    ("post", "expected"),
    [
        ("EKIN-SU!!! ekin su, Ekin", {"Ekin-Su": 3}),
        ("Ekin, Su", {"Ekin-Su": 1, "Su": 1}),
        ("Luca Bish is #luca's friend @Luca", {"Luca": 3}),
        ("Lucas, a sunny Su-Lin", {}),
        ("ZOE\u0308 and Zoe", {"Zoë": 1}),
    ],
)
def test_whole_words_in_any_case(post, expected):
    assert count_mentions([post], ALIASES) == dict.fromkeys(ALIASES, 0) | expected


@pytest.mark.parametrize(
    ("name", "post", "count"),
    [
        ("सीता", "सीता और सीताराम, सीतां", 1),
        ("李华", "昨天李华说李华很忙", 2),
        ("สมชาย", "วันนี้สมชายมา", 1),
        ("ケン", "ケンとケンタ", 1),
        ("Su", "我和Su去\u2764\ufe0fSu", 2),
    ],
)
def test_words_in_other_scripts(name, post, count):
    assert count_mentions([post], {name: []}) == {name: count}


def test_once_per_post():
    assert count_mentions(["Su Su", "su"], ALIASES, once_per_post=True)["Su"] == 2


def test_a_shared_alias_is_refused():
    with pytest.raises(GraphSSLError, match="'al' could mean Alan or Alice"):
        count_mentions([], {"Alan": ["Al"], "Alice": ["al"]})


def test_the_command_writes_a_node_table(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = "Name,aliases,finalist\nEkin-Su,Ekin; Ekinsu,yes\nLuca,,\n=1+1,,no\n"
    (tmp_path / "names.csv").write_text(names)
    (tmp_path / "posts.csv").write_text('post text\nekinsu and Luca, again\n"Ekin-Su\nwins"\n')
    command = ["mentions", "--posts", "posts.csv", "--names", "names.csv", "--text", "post text", "--out"]
    assert main([*command, "nodes.csv"]) == 0
    assert (tmp_path / "nodes.csv").read_text() == "id,finalist,mentions\nEkin-Su,yes,2\nLuca,,1\n'=1+1,no,0\n"
    assert "3 mentions of 3 names in 2 posts" in capsys.readouterr().out
    assert main([*command, "./names.csv"]) == 1
    assert (tmp_path / "names.csv").read_text() == names
