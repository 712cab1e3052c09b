"""The manual's commands, examples, settings and links."""

import importlib
import re
import runpy
import shlex
import shutil
import threading
from pathlib import Path

import av
import numpy as np
import pytest

import splat_thermal as st
from splat_thermal.__main__ import VERBS
from splat_thermal.capture.calibration import format_camchain
from splat_thermal.capture.pose_files import format_tum
from splat_thermal.command_line import launching, variants
from splat_thermal.fitting import schedule
from splat_thermal.jobs import viewing
from splat_thermal.settings.schema import declared

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
RUN = "README.md", "docs/tutorial.md", "docs/restoring.md", "docs/troubleshooting.md"
COMMAND = re.compile(r"^(?:\$ )?(?:\w+=\S* )*(?:splat-thermal |python -m splat_thermal\.)((?:'[^']*'|.)*)", re.M)
FRAMES, STEPS = 20, 4


def blocks(page, language=""):
    return [code for kind, code in re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.M | re.S) if kind == language]


def commands(page):
    """Each as its verb and arguments."""
    text = "".join(blocks(page) + blocks(page, "sh")).replace("\\\n", " ")
    return [shlex.split(typed, comments=True) for typed in COMMAND.findall(text)]


@pytest.fixture(scope="module")
def files(small_root, tmp_path_factory):
    """What the manual's reader is taken to have."""
    folder, capture = tmp_path_factory.mktemp("files"), st.open_capture(scene="indoor_fast", root=small_root)
    frames, start = np.array([capture[index] for index in range(FRAMES)]), capture.stamps_ns[0]
    with av.open(str(folder / "raw.mp4"), "w") as video:
        stream = video.add_stream("libx264", 60, {"qp": "0"}, width=160, height=128, pix_fmt="yuv420p")
        for image in np.interp(frames, [frames.min(), frames.max()], [0, 255]).round().astype(np.uint8):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([image] * 3), "rgb24")))
        video.mux(stream.encode(None))
    np.savetxt(folder / "timestamps.txt", capture.stamps_ns[:FRAMES] - start, "%d")
    (folder / "camchain.yaml").write_text(format_camchain(capture.lens))
    (folder / "poses.tum").write_text(
        format_tum(st.Poses(capture.poses.stamps_ns - start, capture.poses.world_from_camera))
    )
    return folder


@pytest.fixture
def reader(files, tmp_path, monkeypatch):
    """In a folder with those files. Fits are short, and the viewer stops once it has started."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(schedule, "default_steps", lambda *_: STEPS)
    view, stop = viewing.view, threading.Event()
    stop.set()
    monkeypatch.setattr(viewing, "view", lambda settings: view(settings, stop))


def shortened(text):
    return re.sub(r"steps=\d+", f"steps={STEPS}", text)


@pytest.mark.parametrize("page", RUN)
def test_the_commands_run(page, reader, command):
    if not any(verb == "train" for verb, *_ in commands(page)):
        exec(blocks("docs/api.md", "python")[0].replace("runs/python", "runs/mine"))
    for verb, *arguments in commands(page):
        assert command("__main__", verb, *map(shortened, arguments)) is None
        assert all(Path(argument[4:]).exists() for argument in arguments if argument.startswith("out="))


def test_the_python_examples_run(reader):
    first, *rest = blocks("docs/api.md", "python")
    assert len(first.splitlines()) < 15
    exec(first, names := {})
    assert np.corrcoef(names["sharp"].ravel(), names["capture"][10].ravel())[0, 1] > 0.7
    for example in rest:
        exec(shortened(example), names)
    assert names["sky"].any() and len(names["raw"]) == 6 and Path("restored.mp4").exists()


@pytest.mark.parametrize("page", [page for page in PAGES if page not in RUN and commands(page)])
def test_every_other_command_has_sound_settings(page, command, monkeypatch):
    monkeypatch.setattr(launching, "_sweep", lambda schema, job, arguments: launching._points(schema, arguments))
    for verb, *arguments in commands(page):
        module = importlib.import_module(f"splat_thermal.{verb}")
        monkeypatch.setattr(module, "job", variants.entries if verb == "compare" else lambda settings: None)
        for folder in re.findall(r"data\.colmap=([\w/]+)", " ".join(arguments)):
            Path(folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
        assert command(verb, *arguments) is None, (verb, arguments)


def test_the_settings_page_is_what_the_verbs_declare():
    page = runpy.run_path(str(ROOT / "tools/settings_page.py"))["page"]()
    assert PAGES["docs/settings.md"] == page, "Run python tools/settings_page.py"


def test_the_settings_that_pages_name_exist():
    jobs = (importlib.import_module(f"splat_thermal.{verb}").job for verb in VERBS)
    known = {name for job in jobs for name in declared(job.__annotations__["settings"])}
    groups = "|".join({name.partition(".")[0] for name in known if "." in name})
    known |= {name.rpartition(".")[0] for name in known}
    for page, text in PAGES.items():
        named = set(re.findall(rf"[` ]((?:{groups})(?:\.[a-z_]+)+)[=`]", text))
        assert not {name for name in named - known if not re.search(r"\.(csv|md|py|yaml|json)$", name)}, page


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    assert all(f"]({page})" in PAGES["README.md"] for page in PAGES if page != "README.md")
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (ROOT / page).parent / file if file else ROOT / page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings], (page, file, anchor)
