import math

import pytest

from nbgraph.errors import BadOption
from nbgraph.syntax.code import Code
from nbgraph.syntax.command import parse_command
from nbgraph.syntax.line import parse_line, split_cell


@pytest.mark.parametrize("line", ["c --deps a b", "c --deps a,b", "c --deps=a,b", "c --deps a --deps b  # why"])
def test_deps_can_be_spelt_several_ways(line):
    assert (parse_line(line).name, parse_line(line).deps) == ("c", ("a", "b"))


def test_words_are_split_as_by_a_shell_and_never_expanded():
    options = parse_line("""x --reads "my data/$a{b}.csv" --when 'n > -1' --keep --timeout 1.5m""")

    assert (options.reads, options.when) == (("my data/$a{b}.csv",), "n > -1")
    assert (options.keep, options.timeout) == (math.inf, 90)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("a --dpes b", "Did you mean `--deps`"),
        ("a --retry many", "`--retry` takes a whole number"),
        ("a --timeout soon", "a duration"),
        ("a --deps", "needs a value"),
        ("a --when x > 1", "stray word"),
        ("a --when 'x >'", "a Python expression"),
        ("a --each items", "X in EXPR"),
        ("a --when 'x", "No closing quotation"),
        ("a --each 'x in y' --until z", "`a` cannot have both --each and --until"),
        ("a --key k", "`a` has --key, which needs --effect"),
        ("a<b>", "cannot name a node"),
    ],
)
def test_a_wrong_line_is_told_what_is_wrong(line, said):
    with pytest.raises(BadOption, match=said):
        parse_line(line)


@pytest.mark.parametrize(("line", "said"), [("rnu", "`run`"), ("why", "%graph why NODE"), ("resolve a maybe", "done")])
def test_a_wrong_command_is_told_its_form(line, said):
    with pytest.raises(BadOption, match=said):
        parse_command(line)


def test_flags_of_run_may_stand_anywhere():
    assert parse_command("run --force a -j4 b") == ("run", ["a", "b"], {"force": True, "j": 4})


def test_comments_and_blank_lines_may_stand_above_the_line():
    assert split_cell("\r\n# load it\r\n%%node a\r\nx = 1")[1:] == ("a", "x = 1")
    assert split_cell("%%nodes\nx = 1") is None


@pytest.mark.parametrize(
    ("source", "reads"),
    [
        ("x = 1; y = x + z", {"z"}),
        ("if c: x = 1\ny = x", {"c", "x"}),
        ("for i in xs: y = i", {"xs"}),
        ("[k * n for k in ks]", {"n", "ks"}),
        ("def f(): return rate", set()),
        ("def f(): return rate\nf()", {"rate"}),
        ("with quiet(): x = 1\ny = x", {"quiet", "x"}),
        ("df.query('v > @limit')", {"df", "limit"}),
        ("q = 'select * from a join b using (k)'", {"a", "b"}),
        ("title = 'total by region'", set()),
    ],
)
def test_reads_are_the_names_used_before_they_are_assigned(source, reads):
    assert Code(source).references.reads == reads


def test_only_meaning_is_digested():
    assert Code("x = [1,2]  # two").digest == Code("\nx = [\n  1,\n  2,\n]").digest
    assert len({Code(source).digest for source in ("f(1)", "f(1.0)", "f(True)", "f('1')", "f(1);", "f(x=1)")}) == 6
