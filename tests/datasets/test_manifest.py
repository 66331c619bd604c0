import pytest

from vqbench import Clip, InputError
from vqbench.corpus.summary import summarise_corpus

CLEAN_MANIFEST = "path,speaker,sex,split,start,end\nx/1.wav,Zoë,F,train,0.5,61.5\nx/2.wav,007,,,,\n"


@pytest.fixture
def load_manifest(tmp_path, load_corpus):
    def load_manifest(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return load_corpus(tmp_path / "list.csv")

    return load_manifest


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_MANIFEST,
        "\ufeff" + CLEAN_MANIFEST.replace("\n", "\r\n"),
        CLEAN_MANIFEST.replace(",", ";").replace(".5", ",5"),
        CLEAN_MANIFEST.replace(",", "\t"),
        CLEAN_MANIFEST.replace(",", " , "),
        "My corpus,,\n\n" + CLEAN_MANIFEST.replace("\n", "\n,,,\n") + "# the end\n",
        CLEAN_MANIFEST.replace("path,speaker,sex", "Path,SPEAKER,Gender").replace(
            "start", "Start (s)"
        ),
        CLEAN_MANIFEST.replace("F,train", "female,Train")
        .replace("61.5", "1:01.5")
        .replace("/", "\\"),
        CLEAN_MANIFEST.replace(",,,,", ",N/A")
        + CLEAN_MANIFEST.splitlines()[0]
        + "\nx/3.wav,007,,dev",
    ],
)
def test_formatting_does_not_change_the_clips(load_manifest, tmp_path, text):
    corpus = load_manifest(text)
    assert corpus.sexes == {"Zoë": "F"}
    assert corpus.clips == [
        Clip(tmp_path / "x/1.wav", "Zoë", 0.5, 61.5, "train"),
        Clip(tmp_path / "x/2.wav", "007"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("speaker", "who", "no header row"),
        ("sex", "speaker", "two columns"),
        ("007", "", "line 3: the speaker is empty"),
        ("007,", "Zoë,M", "line 3.*both F and M"),
        (",F,", ",1,", "line 2: the sex '1'"),
        ("train", "tarin", "line 2: the split 'tarin'"),
        ("61.5", '"1,234"', "line 2.*ambiguous"),
        ("61.5", "61,5", "line 2: has more cells"),
        ("61.5", "0.2", "line 2.*not after"),
        ("0.5", "n/a", "line 2.*no start"),
        ("start", "start_ms", "'start_ms' looks like a time"),
        ("007", '"007', "line 3.*unmatched quote"),
        ("007", "0\t07", "line 3.*control character"),
        ("0.5", "-1", "line 2.*not a time"),
    ],
)
def test_invalid_value_error_names_the_line_and_cause(load_manifest, old, new, message):
    with pytest.raises(InputError, match=message):
        load_manifest(CLEAN_MANIFEST.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_encoding_other_than_utf8_is_rejected(load_manifest, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        load_manifest(CLEAN_MANIFEST, encoding)


def test_speaker_in_two_letter_cases_is_rejected(load_manifest):
    with pytest.raises(InputError, match=r"Zoë.*zoë|zoë.*Zoë"):
        summarise_corpus(load_manifest(CLEAN_MANIFEST.replace("007", "zoë")))


def test_missing_file_and_interval_past_the_end_are_reported(load_manifest, write_recording):
    write_recording("x/1.wav")
    missing_file, bad_interval = summarise_corpus(load_manifest(CLEAN_MANIFEST)).problems
    assert "2.wav: does not exist" in missing_file
    assert "1.wav" in bad_interval and "0.5 to 61.5 s" in bad_interval


@pytest.mark.parametrize(
    ("columns", "cells", "interval"),
    [
        ("start,duration", "0.5,1.5", (0.5, 2)),
        ("Offset,Duration (s)", "0.5,1.5", (0.5, 2)),
        ("start,duration", "0,1", (0, 1)),
        ("from,to", "0.5,2", (0.5, 2)),
        ("begin,stop", "0.5,2", (0.5, 2)),
        ("onset,offset,duration", "0.5,2,1.5", (0.5, 2)),
        ("start,end,duration,from", "0.5,2,3.3,Leeds", (0.5, 2)),
        ("duration", "3", (0, None)),
        ("duration_ms", "3337", (0, None)),
        ("start,duration", ",3", (0, None)),
        ("start,duration", "0.5,3.34", (0.5, None)),
        *[("offset,duration", f"0,{n}", (0, None)) for n in ("4", "3.34")],
        ("start,duration", "0.000,3.000", (0, 3)),
        ("from", "Berlin", (0, None)),
        ("to", "2", (0, None)),
        ("duration,dc_offset", "3,0.01", (0, None)),
    ],
)
def test_time_column_aliases_give_the_interval(
    load_manifest, write_recording, columns, cells, interval
):
    write_recording("1.wav", 3.337)
    (clip,) = load_manifest(f"path,speaker,{columns}\n1.wav,a,{cells}\n").clips
    assert (clip.start, clip.end) == interval


def test_duration_is_exact_if_a_file_has_several_rows(load_manifest, write_recording):
    write_recording("1.wav", 3.4)
    clips = load_manifest("path,speaker,start,duration\n1.wav,a,0,3\n1.wav,b,3,0.4\n").clips
    assert [clip.end for clip in clips] == [3, 3.4]


@pytest.mark.parametrize(
    "columns",
    [
        "start,duration_ms",
        "start,length",
        "from_ms,to_ms",
        "seg_start,seg_end",
        "startTime,endTime",
        "offset,age",
        "start,offset",
    ],
)
def test_unsupported_time_column_is_rejected(load_manifest, columns):
    with pytest.raises(InputError, match="looks like a time"):
        load_manifest(f"path,speaker,{columns}\n1.wav,a,1,2\n")


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("text_index", [0, 2])
@pytest.mark.parametrize(
    "texts",
    [
        ['"Unclosed', "Second", "Third"],
        ['"Opened', "Second", 'Closed"'],
        ['"Opened', 'Closed"', '"Again'],
        ['"Quoted" she said', 'A 12" record', '"'],
    ],
)
def test_stray_quote_drops_no_row(load_manifest, delimiter, text_index, texts):
    rows = [["path", "speaker"], *([f"{index}.wav", "a"] for index in range(3))]
    for row, text in zip(rows, ["text", *texts], strict=True):
        row.insert(text_index, text)
    corpus = load_manifest("\n".join(map(delimiter.join, rows)))
    assert [(clip.path.name, clip.text) for clip in corpus.clips] == [
        (f"{index}.wav", text) for index, text in enumerate(texts)
    ]


def test_quoted_value_may_hold_delimiters_quotes_and_line_breaks(load_manifest):
    corpus = load_manifest('path,speaker,text\n1.wav,"Doe, J.","Well,\n""yes"", then"\n2.wav,b,No')
    assert [(clip.speaker, clip.text) for clip in corpus.clips] == [
        ("Doe, J.", 'Well,\n"yes", then'),
        ("b", "No"),
    ]


@pytest.mark.parametrize(
    "header",
    [
        "client_id,path,sentence,gender,session",
        "speakerId,file_name,transcription,sex,chapter_id",
        "spk_id,wav,wrd,Gender,Session ID",
        "speaker,audio_filepath,text,speaker_gender,session",
    ],
)
def test_column_names_of_public_corpora(load_manifest, tmp_path, header):
    corpus = load_manifest(f"{header}\na,1.wav,Hello.,female_feminine,7")
    assert corpus.clips == [Clip(tmp_path / "1.wav", "a", session="7", text="Hello.")]
    assert corpus.sexes == {"a": "F"} and not corpus.notes


def test_common_voice_paths_are_relative_to_clips(load_manifest, write_recording):
    path = write_recording("clips/1.mp3")
    assert load_manifest("client_id\tpath\na\t1.mp3").clips == [Clip(path, "a")]


@pytest.mark.parametrize(
    ("column", "labels", "expected"),
    [
        ("Set", "dev Test TRAIN", ["test", "train"]),
        ("subset", "train-clean-100 dev-other test-clean", ["train", "test"]),
        ("partition", "tr cv tt", ["train", "test"]),
        ("test_or_train", "TEST TRAIN", ["test", "train"]),
        ("usage", "training eval92 -", ["train", "test", None]),
        ("is_train", "True False", ["train", "test"]),
        ("test", "0 1", ["train", "test"]),
        ("subset", "dev-clean dev-clean", [None, None]),
        ("locale", "tr tt", [None, None]),
        ("word", "train bus car", [None, None, None]),
    ],
)
def test_column_that_states_the_split_is_used(load_manifest, column, labels, expected):
    rows = [f"{index}.wav,a,{label}" for index, label in enumerate(labels.split())]
    corpus = load_manifest("\n".join([f"path,speaker,{column}", *rows]))
    assert [clip.split for clip in corpus.clips] == expected


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [("split,usage", "train,test", "different splits"), ("set", "3", "the set '3' should be")],
)
def test_ambiguous_split_is_rejected(load_manifest, columns, cells, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        load_manifest(f"path,speaker,{columns}\n1.wav,a,{cells}")


@pytest.mark.parametrize(
    ("labels", "expected", "note_count"),
    [
        (["1", "2"], [1, 2], 0),
        (["A", "right"], [1, 2], 0),
        (["", "2.0"], [None, 2], 0),
        (["0", "1"], [1, 2], 1),
        (["studio", "phone"], [None, None], 1),
    ],
)
def test_channel_column(load_manifest, labels, expected, note_count):
    corpus = load_manifest("path,speaker,channel\n1.wav,a,{}\n1.wav,b,{}".format(*labels))
    assert [clip.channel for clip in corpus.clips] == expected
    assert len(corpus.notes) == note_count
