import pytest

from tests.results.synthetic import generate_tones, make_results, remove_values
from vqbench.reports.writer import write_results


@pytest.fixture(scope="session")
def special_names():
    return ["=1+1", "<b>x</b>", "a_b&c%", "../x", r"[red]$\foo{$#~^|*", "Zoë 語'\"--</script>"]


@pytest.fixture(scope="session")
def published(tmp_path_factory, special_names):
    """A directory with every kind of table and figure, and special characters in all user text."""
    means = {name: n + 1 for n, name in enumerate(special_names)}
    means |= {"f/t/m/ls/d/r": 9, "f/t/m/fisher/d/r": 10, "broken": 12}
    means |= {f"swept[codebook_size={size}]": size / 20 for size in (8, 64)}
    pairs = list(zip(special_names[::2], special_names[1::2], strict=True))
    results = make_results(means, pairs=pairs, ssrs=(0, 6), synthesised=True)
    results.manifest["corpus"] |= {"name": special_names[2], "credit": special_names[1]}
    results.manifest["notes"] = [special_names[1]]
    results = remove_values(
        results, f"failed: {special_names[1]} [/boom]", method="broken", speaker=special_names[0]
    )
    return write_results(
        results, tmp_path_factory.mktemp("published") / "out", example_audio=generate_tones
    )
