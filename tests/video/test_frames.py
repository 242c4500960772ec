import av
import cv2
import numpy as np
import pytest
from road_video import drawn, film, write_video

import keras_vreid as vreid
from keras_vreid.data.times import TimeSettings
from keras_vreid.errors import InputError
from keras_vreid.video.clips import list_clips
from keras_vreid.video.footage import Footage
from keras_vreid.video.frames import Video


def traffic(t):
    return [("car", 100 * t, 20)]


def times_of(file):
    return [frame.seconds for frame in Video(file).frames()]


def remux(source, target, rotation=0):
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        if rotation:
            stream.set_display_rotation(rotation)
        for packet in old.demux():
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    return target


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts", ".avi", ".h264"])
def test_times_are_the_same_in_every_container(tmp_path, suffix):
    assert times_of(film(tmp_path / f"a{suffix}", traffic, 2)) == pytest.approx(np.arange(20) / 10)


def test_times_follow_a_varying_rate_and_go_on_where_recordings_are_joined(tmp_path):
    stamps = [0, 100, 200, 900, 1000, 1040]
    file = write_video(tmp_path / "a.mkv", [drawn([])] * 6, stamps=stamps)
    assert times_of(file) == pytest.approx(np.divide(stamps, 1000))
    (tmp_path / "twice.ts").write_bytes(2 * film(tmp_path / "a.ts", traffic, 1).read_bytes())
    assert times_of(tmp_path / "twice.ts") == pytest.approx(np.arange(20) / 10)


@pytest.mark.skipif(not hasattr(av.VideoStream, "set_display_rotation"), reason="needs newer PyAV")
@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_turned_video_is_upright_as_in_opencv(tmp_path, degrees):
    file = remux(film(tmp_path / "a.mp4", traffic, 0.3), tmp_path / "b.mp4", degrees)
    expected, video = cv2.VideoCapture(str(file)).read()[1][..., ::-1], Video(file)
    assert video.size[::-1] == expected.shape[:2] == video.first.grey(video.size).shape
    assert np.abs(video.first.rgb().astype(int) - expected).mean() < 3


def test_footage_is_known_in_another_container_and_when_cut_short(tmp_path):
    file = film(tmp_path / "a.mp4", traffic, 2)
    whole = Footage.of(file)
    assert Footage.of(remux(file, tmp_path / "b.mkv")) == whole
    (tmp_path / "part.mkv").write_bytes((data := (tmp_path / "b.mkv").read_bytes())[:-3000])
    assert len(data) > 6000
    assert Footage.of(tmp_path / "part.mkv").is_start_of(whole, file)
    other = film(tmp_path / "c.mp4", lambda t: traffic(t / 2), 1)
    assert Footage.of(other).opening == whole.opening
    assert not Footage.of(other).is_start_of(whole, file)


def test_starts_come_from_the_table_the_name_or_the_container(tmp_path):
    made = {"creation_time": "2026-04-03T08:00:00Z"}
    for name in ("a.mp4", "b_2026-04-03T11-00-00.mp4", "gate_03042026_1200.mp4"):
        film(tmp_path / name, traffic, 0.2, **made)
    (tmp_path / "v.csv").write_text(
        "video,start\na.mp4,\nb_2026-04-03T11-00-00.mp4,\na.mp4,2026-04-03 09:00"
    )
    clips = list_clips(tmp_path / "v.csv", TimeSettings(zone="Europe/Berlin"))
    hours = [clip.spell(clip.start)[11:] for clip in clips]
    assert hours == ["10:00:00+02:00", "11:00:00+02:00", "09:00:00+02:00"]
    with pytest.raises(InputError, match="time zone"):
        list_clips(tmp_path / "v.csv", TimeSettings())
    (clip,) = list_clips(tmp_path / name, TimeSettings(), name_pattern="{camera}_%d%m%Y_%H%M")
    assert (clip.camera, clip.spell(clip.start)) == ("gate", "2026-04-03T12:00:00")


def test_a_title_that_is_not_utf8_does_no_harm(tmp_path):
    file = write_video(tmp_path / "a.mp4", [drawn([])] * 3, title="Strasse")
    file.write_bytes(file.read_bytes().replace(b"Strasse", b"Stra\xdfe!"))
    assert vreid.survey(file, tmp_path / "out", detector=lambda _: []).videos[0]["seconds"] == 0.3
