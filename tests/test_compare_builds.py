"""The comparison that .ci/run makes between the two builds can fail."""

from tests.compare_builds import differences

PLAIN = {"compiled": False, "outputs": {"a --json": "1\n2\n", "a --calls": ""}}


def test_only_the_same_outputs_from_different_builds_pass():
    def against(outputs, compiled=True):
        return list(differences(PLAIN, {"compiled": compiled, "outputs": outputs}))

    same = PLAIN["outputs"]
    assert against(same) == []
    assert against(same, compiled=False) == ["both builds are uncompiled"]
    (changed,) = against(same | {"a --json": "1\n3\n"})
    assert "a --json" in changed and changed.endswith("-2\n+3")
    (missing,) = against({"a --json": "1\n2\n"})
    assert "a --calls" in missing
