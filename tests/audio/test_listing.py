from vqbench.audio import audio_files, walk_directories


def create_files(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_audio_files_skips_hidden_entries_and_lists_a_linked_directory_once(tmp_path):
    expected = ["real/a.WAV", "real/c.m4a", "real/deep/b.flac"]
    ignored = ["real/._a.WAV", "real/.DS_Store", "real/a.txt", "__MACOSX/a.wav", ".git/a.wav"]
    create_files(tmp_path, expected + ignored)
    (tmp_path / "alias").symlink_to(tmp_path / "real")
    (tmp_path / "real" / "loop").symlink_to(tmp_path)
    assert audio_files(tmp_path) == [tmp_path / name for name in expected]


def test_walk_directories_skips_removed_subdirectories(tmp_path):
    create_files(tmp_path, ["a/x/1.wav", "b/y/1.wav"])
    visited = []
    for listing in walk_directories(tmp_path):
        visited.append(listing.path.name)
        if listing.path.name == "a":
            listing.subdirectories.clear()
    assert visited[1:] == ["a", "b", "y"]
